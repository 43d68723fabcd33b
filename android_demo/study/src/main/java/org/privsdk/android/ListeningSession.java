package org.privsdk.android;

import java.time.Duration;
import java.time.Instant;
import java.time.ZonedDateTime;
import org.jspecify.annotations.Nullable;
import org.privsdk.Extractor;
import org.privsdk.MeasureStream;
import org.privsdk.Measures;
import org.privsdk.Reason;
import org.privsdk.Session;
import org.privsdk.TaskKind;
import org.privsdk.Voice;
import org.privsdk.study.Draft;
import org.privsdk.study.Link;

/**
 * In a study that follows change, all that listening hears until it stops or the day ends is one session. It is
 * saved as it goes, so that a kill loses little, and belongs to the thread that records.
 */
final class ListeningSession {
    /** It ends this early, to be handed over while its day and its period are still open. */
    private static final int MARGIN_SECONDS = 2;

    private static final int SAVE_SAMPLES = 20 * Extractor.SAMPLE_RATE;

    private final Study study;
    private @Nullable MeasureStream stream;
    private @Nullable Draft draft;
    private Instant lastHeard = Instant.EPOCH;
    private Instant end = Instant.EPOCH;
    /** Why the latest turn was cut short, which is the session's reason if it holds no speech. */
    private @Nullable Reason obstacle;

    private long samplesHeard;

    ListeningSession(Study study) {
        this.study = study;
    }

    /** With noise, a session must also lie within one period. */
    static Instant endOf(ZonedDateTime moment, Link link) {
        Instant midnight = moment.toLocalDate().plusDays(1).atStartOfDay(moment.getZone()).toInstant();
        long length = link.periodHours() * 3600L;
        Instant periodEnd = Instant.ofEpochSecond((moment.toEpochSecond() / length + 1) * length);
        return link.epsilon() > 0 && periodEnd.isBefore(midnight) ? periodEnd : midnight;
    }

    /** Adds one turn of the duty cycle, and tells it when the next is due. */
    void listen(Turn turn, Link link) {
        MeasureStream open = open(link, turn.description.measures());
        long left = Math.max(0, Duration.between(Instant.now(), end).getSeconds() - MARGIN_SECONDS);
        long nextSession = left + 2 * MARGIN_SECONDS;
        obstacle = turn.capture(Math.min(link.listenSeconds(), left), (samples, count) -> {
            open.push(samples, count);
            if ((samplesHeard += count) % SAVE_SAMPLES < count && !save()) {
                turn.finished = true;
            }
        });
        save();
        study.live.missing = obstacle == null ? null : obstacle.text();
        if (obstacle != null) {
            turn.everySeconds = Math.max(turn.everySeconds, Turn.RETRY_SECONDS);
        } else if (left < link.listenSeconds()) {
            turn.everySeconds = nextSession;
        }
        // Skip the day's last minute: a late turn would open a session so short that it would skew the baseline.
        if (turn.everySeconds + Turn.RETRY_SECONDS >= nextSession) {
            turn.everySeconds = Math.max(turn.everySeconds, nextSession);
            close();
        }
    }

    /** Returns the stream that goes on, or a new one if the day or the period has ended. */
    private MeasureStream open(Link link, Measures measures) {
        ZonedDateTime now = ZonedDateTime.now();
        if (!endOf(now, link).equals(end)) {
            close();
        }
        if (stream == null) {
            Voice voice = study.device().voice().forListening(study.speakerModel());
            lastHeard = now.toInstant();
            end = endOf(now, link);
            draft = study.device().beginListening(lastHeard, end);
            stream = measures.stream(Extractor.SAMPLE_RATE, TaskKind.SPEECH, voice, false);
        }
        return stream;
    }

    /** Returns false if the session has been queued or deleted since. The next turn then begins another. */
    private boolean save() {
        lastHeard = Instant.now();
        Session session = stream == null ? null : stream.soFar();
        if (session != null && session.reason() == null && !draft.save(session, lastHeard)) {
            stream = null;
        }
        return stream != null;
    }

    /** Hands the study what was heard. After a withdrawal it is dropped. */
    void close() {
        MeasureStream heard = stream;
        stream = null;
        if (heard != null && study.hasConsent()) {
            Session session = heard.flush();
            boolean isObstructed = session.reason() != null && obstacle != null;
            study.announce(draft.end(isObstructed ? session.because(obstacle) : session, lastHeard));
        }
    }
}
