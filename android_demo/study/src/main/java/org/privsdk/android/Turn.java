package org.privsdk.android;

import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.privsdk.Extractor;
import org.privsdk.Features;
import org.privsdk.MeasureStream;
import org.privsdk.PrivsdkException;
import org.privsdk.Reason;
import org.privsdk.Session;
import org.privsdk.Voice;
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
    /** A long turn's features are handed to the study in parts, and a kill loses at most one. */
    private static final int PART_SECONDS = 120;
    /** After a turn that was cut short, so that a busy microphone is not asked again and again. */
    private static final int RETRY_SECONDS = 60;

    private static final int HOPS_PER_PREVIEW = 10;
    private static final int SAVE_SAMPLES = 20 * Extractor.SAMPLE_RATE;

    /** Null in listening. */
    final @Nullable Task task;
    /** From the start of this turn to that of the next. */
    long everySeconds = EVERY_SECONDS;
    /** Whether the study will take nothing more from listening. */
    boolean endsListening;

    private final Study study;
    private final Live live;
    private final ListeningSession listening;
    private volatile boolean paused;
    private volatile boolean finished;
    private long samplesHeard;

    Turn(Study study, ListeningSession listening, @Nullable Task task) {
        this.study = study;
        this.listening = listening;
        this.task = task;
        live = study.live;
    }

    void pause() {
        paused = true;
    }

    /** Ends a task early, as a whole one. */
    void finish() {
        finished = task != null;
    }

    void run() {
        live.begin(task);
        try {
            record();
        } catch (PrivsdkException error) {
            endsListening |= error instanceof BudgetSpentException;
            everySeconds = Math.max(everySeconds, RETRY_SECONDS);
            live.missing = error.getMessage();
            if (study.hasConsent()) {
                Notices.problem(study.context, error.getMessage());
            }
        } finally {
            live.microphoneOn = false;
            live.changed();
        }
    }

    private void record() {
        Device device = study.device();
        Status status = device.status();
        Link link = status.isWithdrawing() ? null : device.link();
        if (link == null) {
            extract(null);
            return;
        }
        everySeconds = link.everySeconds();
        Description description = device.description();
        endsListening = status.isFinished() || status.isClosed() || description != null && !description.asksForListening();
        device.check();
        Notices.cancel(study.context, Notices.PROBLEM);
        if (description == null) {
            extract(link);
        } else if (task != null) {
            measureTask(task);
        } else if (!endsListening) {
            measureTurn(link);
        }
    }

    private void measureTask(Task task) {
        Instant began = Instant.now();
        MeasureStream stream = study.measures().stream(Extractor.SAMPLE_RATE, task.kind());
        VoiceSample sample = sampleFor(task);
        Reason obstacle = measure(stream, sample, task.seconds());
        Session session = obstacle == null ? stream.flush() : stream.flush().because(obstacle);
        if (study.hasConsent()) {
            live.missing = session.reason();
            live.secondsSpeech = session.secondsSpeech();
            announce(study, study.device().addSession(session, task.name(), began, Instant.now()));
            learnVoice(session.reason() == null ? sample : null);
        }
    }

    /** Returns null unless the participant's voice is still to be learned from this task. */
    private @Nullable VoiceSample sampleFor(Task task) {
        return study.device().voice().learnsFrom(task) ? study.speakerModel().stream(Extractor.SAMPLE_RATE) : null;
    }

    private void learnVoice(@Nullable VoiceSample sample) {
        if (sample != null && !study.device().voice().learn(study.speakerModel(), sample.flush())) {
            throw new PrivsdkException("your tasks sound like two people; do the next one alone");
        }
    }

    private void measureTurn(Link link) {
        MeasureStream stream = listening.open(link);
        long nextSession = listening.secondsToNext();
        long seconds = Math.min(link.listenSeconds(), listening.secondsLeft());
        Reason obstacle = measure(stream, null, seconds);
        listening.heard(obstacle);
        live.missing = obstacle == null ? null : obstacle.text();
        if (obstacle != null) {
            everySeconds = Math.max(everySeconds, RETRY_SECONDS);
        } else if (seconds < link.listenSeconds()) {
            everySeconds = nextSession;
        }
        // Skip the day's last minute: a late turn would open a session so short that it would skew the baseline.
        if (everySeconds + RETRY_SECONDS >= nextSession) {
            everySeconds = Math.max(everySeconds, nextSession);
            listening.close();
        }
    }

    private @Nullable Reason measure(MeasureStream stream, @Nullable VoiceSample sample, long seconds) {
        return new Capture(study.context, () -> paused).run(seconds, (samples, count) -> {
            stream.push(samples, count);
            if (sample != null) {
                sample.push(samples, count);
            }
            samplesHeard += count;
            live.hop((double) samplesHeard / Extractor.SAMPLE_RATE, Capture.level(samples, count));
            boolean savesNow = task == null && samplesHeard % SAVE_SAMPLES < count;
            return !finished && (!savesNow || listening.save());
        });
    }

    /** With noise there is no record yet, and no upload starts: its time would show when the participant spoke. */
    static void announce(Study study, @Nullable String record) {
        study.live.showRecord(record);
        if (record != null) {
            study.upload();
        }
    }

    private void extract(@Nullable Link link) {
        int seconds = task != null ? task.seconds() : link != null ? link.listenSeconds() : LISTEN_SECONDS;
        String name = task == null ? null : task.name();
        boolean isCut = false;
        boolean isTaskDone = false;
        int windows = 0;
        Voice voice = task == null && link != null ? study.device().voice().forListening(study.speakerModel()) : null;
        // Here a voiceprint serves only listening, so none is made of someone who has declined that.
        VoiceSample sample = task != null && study.allowsListening() ? sampleFor(task) : null;
        try (Extractor extractor = study.extractor(link)) {
            Device device = study.deviceFor(extractor);
            for (int left = seconds, part; left > 0 && !isCut && !finished; left -= part) {
                Instant began = Instant.now();
                part = link != null ? partSeconds(left, began, link.periodHours()) : Math.min(left, PART_SECONDS);
                Features features = extract(extractor, device, voice, sample, part);
                if (!study.hasConsent()) {
                    return;
                }
                isCut = features.secondsHeard() < part && !finished;
                // Part of a task cannot be compared with a whole one, so send only the reason.
                if (task != null && features.warnings().contains(Microphone.INTERRUPTED)) {
                    features = extractor.stream(Extractor.SAMPLE_RATE).flush().because(Reason.MICROPHONE_BUSY);
                }
                windows += features.vectors().length;
                live.missing = features.reason() == null ? null : features.reason().text();
                live.showRecord(device.describe(features, name));
                if (link != null) {
                    device.add(features, name, began);
                }
            }
            if (isCut) {
                everySeconds = Math.max(everySeconds, RETRY_SECONDS);
            } else if (task != null && windows >= extractor.card().minWindows()) {
                study.choices.setDoneToday(task);
                isTaskDone = true;
            }
        }
        if (task != null) {
            flush(study);
            learnVoice(isTaskDone ? sample : null);
        }
    }

    /** A part ends with the study's period, so that the next period starts with a stream of its own. */
    static int partSeconds(int left, Instant began, int periodHours) {
        long length = periodHours * 3600L;
        return (int) Math.min(Math.min(left, PART_SECONDS), length - Math.floorMod(began.getEpochSecond(), length));
    }

    private Features extract(
            Extractor extractor, Device device, @Nullable Voice voice, @Nullable VoiceSample sample, int seconds) {
        List<Features> heard = new ArrayList<>();
        return new Microphone(study.context, extractor).record(seconds, voice, sample, (features, level, nanoseconds) -> {
            heard.add(features);
            if (heard.size() % HOPS_PER_PREVIEW == 0 && live.isObserved()) {
                live.showRecord(device.describe(Features.join(heard), task == null ? null : task.name()));
            }
            live.hop(features, level, nanoseconds);
        }, () -> paused, () -> finished);
    }

    /** Queues the features that were heard, unless they wait for the end of a period with noise. */
    static void flush(Study study) {
        Device device = study.device();
        if (device.status().epsilon() == 0 && device.flush() > 0) {
            study.upload();
        }
    }
}
