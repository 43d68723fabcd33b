package org.privsdk;

import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * One recording in progress, in flat memory; get one from {@link Measures#stream}. The chunk size never changes the
 * result. It belongs to one thread at a time, and holds nothing that needs closing.
 */
public final class MeasureStream {
    private final Measures measures;
    private final MeasuresCard card;
    private final TaskKind task;
    private final Converter converter;
    private final @Nullable VoiceCheck check;
    /** One block is held back, so that the last is never too short to show its own level and noise. */
    private final Windows blocks;

    private Tensor statistics;
    private @Nullable Session session;

    MeasureStream(Measures measures, int sampleRate, TaskKind task, @Nullable Voice voice) {
        this.measures = measures;
        this.task = task;
        card = measures.card;
        converter = new Converter(sampleRate);
        check = voice == null || task == TaskKind.VOWEL ? null : new VoiceCheck(voice, DetectorSettings.DEFAULT);
        blocks = new Windows(2 * card.blockSamples, card.blockSamples);
        statistics = Tensor.of(new float[card.statistics]);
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
        return summarise(true);
    }

    /** Ends the recording and returns its measures. */
    public Session flush() {
        if (session == null) {
            hear(converter.flush(), true);
            float[] rest = blocks.flush();
            boolean isLongEnough = rest.length >= card.minSamples;
            if (isLongEnough) {
                analyse(rest);
            }
            session = summarise(isLongEnough);
        }
        return session;
    }

    private void hear(float[] samples, boolean isLast) {
        for (float[] part : check == null ? Collections.singletonList(samples) : check.ownAudio(samples, isLast)) {
            blocks.push(part, twoBlocks -> analyse(Arrays.copyOf(twoBlocks, card.blockSamples)));
        }
    }

    private void analyse(float[] block) {
        Map<String, Tensor> inputs = inputs();
        inputs.put("samples", Tensor.of(block));
        Tensor[] frames = measures.graph("frames").run(inputs, "updated", "periods");
        statistics = frames[0];
        if (task == TaskKind.VOWEL) {
            inputs.remove("vowel");
            inputs.put("statistics", statistics);
            inputs.put("periods", frames[1]);
            statistics = measures.graph("cycles").run(inputs, "updated")[0];
        }
    }

    private Session summarise(boolean isLongEnough) {
        Tensor[] summary = measures.graph("summary").run(inputs(), "values", "conditions", "seconds", "causes", "cause");
        FloatBuffer row = FloatBuffer.allocate(card.rowLength());
        row.put(summary[0].values).put(summary[1].values).put(summary[2].values);
        int cause = (int) summary[4].values[0];
        Double others = check == null ? null : Double.valueOf(check.othersShare());
        String reason = cause == 0 ? null
                : others != null && others > 0 ? "too little speech"
                : !isLongEnough ? Reason.TOO_SHORT.text()
                : !converter.hasSignal() ? Reason.NO_SIGNAL.text()
                : card.causes.get(cause);
        Map<String, String> absent = new LinkedHashMap<>();
        for (int index = 0; index < card.names.size(); index++) {
            int number = (int) summary[3].values[index];
            if (number != 0) {
                absent.put(card.names.get(index), reason == null ? card.causes.get(number) : reason);
            }
        }
        return new Session(card, task, row.array(), absent, reason, converter.seconds(), converter.warnings(), others);
    }

    private Map<String, Tensor> inputs() {
        Map<String, Tensor> inputs = new HashMap<>();
        inputs.put("statistics", statistics);
        inputs.put("vowel", task.vowelFlag());
        return inputs;
    }
}
