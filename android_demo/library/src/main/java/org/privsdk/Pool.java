package org.privsdk;

import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/** One recording under one version of the measures: the named tensors that its task's graphs read and add to. */
final class Pool {
    final MeasuresVersion version;
    /** Whether the recording, if it has ended, was long enough to be measured. */
    boolean isLongEnough = true;

    private final MeasuresCard.Task task;
    private final Map<String, Tensor> tensors;
    /** One block is held back, so that the last is never too short to show its own level and noise. */
    private final Windows blocks;

    Pool(MeasuresVersion version, TaskKind kind, boolean prompted) {
        this.version = version;
        task = version.card.task(kind);
        tensors = new HashMap<>(task.inputs);
        tensors.put("statistics", Tensor.of(new float[version.card.statistics]));
        tensors.put("prompted", Tensor.of(prompted ? 1 : 0));
        blocks = new Windows(2 * version.card.blockSamples, version.card.blockSamples);
    }

    void push(float[] samples) {
        blocks.push(samples, twoBlocks -> analyse(Arrays.copyOf(twoBlocks, version.card.blockSamples)));
    }

    void flush() {
        float[] rest = blocks.flush();
        isLongEnough = rest.length >= version.card.minSamples;
        if (isLongEnough) {
            analyse(rest);
        }
    }

    Map<String, Tensor> summarise(double clippedShare) {
        tensors.put("clipped", Tensor.of((float) clippedShare));
        return version.graph("summary").runAll(tensors);
    }

    private void analyse(float[] block) {
        tensors.put("samples", Tensor.of(block));
        for (String graph : task.graphs) {
            version.graph(graph).runAll(tensors)
                    .forEach((name, output) -> tensors.put(name.equals("updated") ? "statistics" : name, output));
        }
        tensors.remove("samples");
    }
}
