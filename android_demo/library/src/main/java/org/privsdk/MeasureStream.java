package org.privsdk;

import java.nio.FloatBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * One recording in progress, in flat memory; get one from {@link Measures#stream}. The chunk size never changes the
 * result. It belongs to one thread at a time, and holds nothing that needs closing.
 */
public final class MeasureStream {
    private final TaskKind task;
    private final Converter converter;
    private final @Nullable VoiceCheck check;
    /** One for each version of the measures that knows the task. */
    private final List<Pool> pools = new ArrayList<>();

    private @Nullable Session session;

    MeasureStream(Measures measures, int sampleRate, TaskKind task, @Nullable Voice voice, boolean prompted) {
        this.task = task;
        converter = new Converter(sampleRate);
        boolean isTalk = measures.card.task(task).isTalk;
        check = voice != null && isTalk ? new VoiceCheck(voice, DetectorSettings.DEFAULT) : null;
        for (MeasuresVersion version : measures.versions) {
            if (version.card.tasks.containsKey(task)) {
                pools.add(new Pool(version, task, prompted));
            }
        }
    }

    /** Takes the first {@code count} 16-bit samples. */
    public void push(short[] samples, int count) {
        push(Converter.toFloats(samples, count));
    }

    /** Takes floats in -1..1. A refused chunk changes nothing. */
    public void push(float[] samples) {
        hear(converter.push(samples), false);
    }

    /** Returns the measures of all but the last 10 to 20 seconds, and leaves the recording as it is. */
    public Session soFar() {
        return summarise(0);
    }

    /** Ends the recording and returns its measures. */
    public Session flush() {
        if (session == null) {
            hear(converter.flush(), true);
            pools.forEach(Pool::flush);
            session = summarise(0);
        }
        return session;
    }

    private void hear(float[] samples, boolean isLast) {
        for (float[] part : check == null ? Collections.singletonList(samples) : check.ownAudio(samples, isLast)) {
            pools.forEach(pool -> pool.push(part));
        }
    }

    private Session summarise(int at) {
        Pool pool = pools.get(at);
        MeasuresCard card = pool.version.card;
        Map<String, Tensor> summary = pool.summarise(converter.clippedShare());
        FloatBuffer row = FloatBuffer.allocate(card.rowLength());
        row.put(summary.get("values").values).put(summary.get("conditions").values).put(summary.get("seconds").values);
        int cause = (int) summary.get("cause").values[0];
        Double others = check == null ? null : Double.valueOf(check.othersShare());
        String reason = cause == 0 ? null
                : others != null && others > 0 ? "too little speech"
                : !pool.isLongEnough ? Reason.TOO_SHORT.text()
                : !converter.hasSignal() ? Reason.NO_SIGNAL.text()
                : card.causes.get(cause);
        Map<String, String> absent = new LinkedHashMap<>();
        for (int index = 0; index < card.names.size(); index++) {
            int number = (int) summary.get("causes").values[index];
            if (number != 0) {
                absent.put(card.names.get(index), reason == null ? card.causes.get(number) : reason);
            }
        }
        return new Session(card, task, row.array(), absent, reason, converter.seconds(), converter.warnings(),
                others, at + 1 < pools.size() ? summarise(at + 1) : null);
    }
}
