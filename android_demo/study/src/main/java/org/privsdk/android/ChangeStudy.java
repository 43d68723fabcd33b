package org.privsdk.android;

import java.time.Instant;
import org.privsdk.Extractor;
import org.privsdk.MeasureStream;
import org.privsdk.Reason;
import org.privsdk.Session;
import org.privsdk.study.Device;
import org.privsdk.study.Link;
import org.privsdk.study.Task;

/** A study that follows change: the microphone gives sessions. */
final class ChangeStudy extends StudyKind {
    ChangeStudy(Study study, Link link) {
        super(study, link);
    }

    @Override
    Device device() {
        return study.anyDevice();
    }

    @Override
    String privacy() {
        return study.measures().privacy();
    }

    @Override
    boolean isDue(Task task) {
        return device().dueTasks().stream().anyMatch(due -> due.name().equals(task.name()));
    }

    @Override
    boolean record(Turn turn, Task task) {
        turn.learnVoice(task);
        Instant began = Instant.now();
        MeasureStream stream = turn.description.measures().stream(Extractor.SAMPLE_RATE, task.kind());
        Reason obstacle = turn.capture(task.seconds(), stream::push);
        Session session = obstacle == null ? stream.flush() : stream.flush().because(obstacle);
        if (study.hasConsent()) {
            study.live.missing = session.reason();
            study.live.secondsSpeech = session.secondsSpeech();
            study.announce(turn.isRedo
                    ? device().redoSession(session, task.name(), began, Instant.now())
                    : device().addSession(session, task.name(), began, Instant.now()));
        }
        return session.reason() == null;
    }

    @Override
    void listen(Turn turn) {
        turn.listening.listen(turn, link);
    }
}
