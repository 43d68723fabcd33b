package org.privsdk.android;

import org.jspecify.annotations.Nullable;
import org.privsdk.Extractor;
import org.privsdk.PrivsdkException;
import org.privsdk.Reason;
import org.privsdk.VoiceSample;
import org.privsdk.study.BudgetSpentException;
import org.privsdk.study.Description;
import org.privsdk.study.Device;
import org.privsdk.study.Link;
import org.privsdk.study.Status;
import org.privsdk.study.Task;

/** One use of the microphone, off the main thread: a prompted task, or one turn of the duty cycle. */
final class Turn {
    /** The duty cycle outside a study. */
    static final int LISTEN_SECONDS = 60;

    static final int EVERY_SECONDS = 600;
    /** After a turn that was cut short, so that a busy microphone is not asked again and again. */
    static final int RETRY_SECONDS = 60;

    /** From the start of this turn to that of the next. */
    long everySeconds = EVERY_SECONDS;
    /** Whether the study will take nothing more from listening. */
    boolean endsListening;
    /** Whether a pause or a lost microphone ended it early. */
    boolean isCut;
    /** Ends it early, as a whole one. */
    volatile boolean finished;

    /** The study as it was when the turn began. A study of vectors may have none. */
    Description description;
    /** Whether its task replaces today's. */
    final boolean isRedo;

    final ListeningSession listening;
    private final Study study;
    /** Null in listening. */
    private final @Nullable Task task;

    private volatile boolean paused;
    private @Nullable VoiceSample sample;

    Turn(Study study, ListeningSession listening, @Nullable Task task) {
        this.study = study;
        this.listening = listening;
        this.task = task;
        isRedo = task != null && study.isRedoRequested;
    }

    void pause() {
        paused = true;
    }

    void finishTask() {
        finished |= task != null;
    }

    void run() {
        Live live = study.live;
        live.begin(task);
        try {
            record();
        } catch (PrivsdkException error) {
            endsListening |= error instanceof BudgetSpentException;
            isCut = true;
            live.missing = error.getMessage();
            if (study.hasConsent()) {
                Notices.problem(study.context, error.getMessage());
            }
        } finally {
            everySeconds = isCut ? Math.max(everySeconds, RETRY_SECONDS) : everySeconds;
            live.microphoneOn = false;
            live.changed();
        }
    }

    /** Opens the microphone for up to {@code seconds}, and returns what prevented that or cut it short, or null. */
    @Nullable Reason capture(long seconds, Capture.Sink sink) {
        Reason obstacle = new Capture(study.context, () -> paused, () -> finished).run(seconds, (samples, count) -> {
            sink.take(samples, count);
            if (sample != null) {
                sample.push(samples, count);
            }
            study.live.hop(count, Capture.level(samples, count));
        });
        isCut |= obstacle != null;
        return obstacle;
    }

    /** Has this turn teach the phone the participant's voice, if that is still needed. */
    void learnVoice(Task task) {
        boolean learns = study.device().voice().isLearning() && study.measures().isTalk(task.kind());
        sample = learns ? study.speakerModel().stream(Extractor.SAMPLE_RATE) : null;
    }

    private void record() {
        Device device = study.device();
        Status status = device.status();
        Link link = status.isWithdrawing() ? null : device.link();
        if (link != null) {
            everySeconds = link.everySeconds();
            description = device.description();
            endsListening = status.isFinished() || status.isClosed() || description != null && !description.asksForListening();
            device.check();
            Notices.cancel(study.context, Notices.PROBLEM);
        }
        if (task == null && !endsListening) {
            study.kindOf(link).listen(this);
        } else if (task != null) {
            boolean isDone = study.kindOf(link).record(this, task);
            study.live.ended(isDone);
            if (isDone && sample != null && !device.voice().learn(study.speakerModel(), sample.flush())) {
                throw new PrivsdkException("your tasks sound like two people; do the next one alone");
            }
        }
    }
}
