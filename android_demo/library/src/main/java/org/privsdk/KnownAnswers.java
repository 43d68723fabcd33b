package org.privsdk;

import com.google.gson.Gson;
import com.google.gson.JsonObject;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/** Checks this device's ONNX Runtime against a folder that {@code privsdk mobile} wrote. Use it to test a minimal build. */
public final class KnownAnswers {
    private KnownAnswers() {}

    public static void check(Path folder) {
        check(ModelFiles.in(folder), folder.toString());
    }

    /** Runs each graph on the inputs in {@code known-answers.json}, and throws one line unless it gives their outputs. */
    public static void check(Extractor.Folder folder, String name) {
        ModelFiles files = new ModelFiles(folder, name);
        files.card("known-answers.json", 1, fields -> {
            double tolerance = Card.required(fields, "tolerance").getAsDouble();
            JsonObject graphs = Card.section(fields, "graphs");
            Card.require(graphs.size() > 0, "holds no answers");
            for (String stem : graphs.keySet()) {
                try (Graph graph = files.open(stem, files.digest(stem))) {
                    Map<String, Tensor> found = graph.runAll(tensors(Card.section(graphs, stem), "inputs"));
                    tensors(Card.section(graphs, stem), "outputs").forEach((output, known) -> {
                        if (!found.containsKey(output) || !agree(found.get(output).values, known.values, tolerance)) {
                            throw new PrivsdkException(graph.source + ": gives another " + output
                                    + " than the original does; use another build of ONNX Runtime");
                        }
                    });
                }
            }
            return graphs;
        });
    }

    private static boolean agree(float[] found, float[] known, double tolerance) {
        boolean agrees = found.length == known.length;
        for (int index = 0; agrees && index < known.length; index++) {
            agrees = Float.compare(found[index], known[index]) == 0
                    || Math.abs(found[index] - known[index]) <= tolerance * (1 + Math.abs(known[index]));
        }
        return agrees;
    }

    private static Map<String, Tensor> tensors(JsonObject answer, String side) {
        Map<String, Tensor> tensors = new HashMap<>();
        Card.section(answer, side).asMap().forEach((name, tensor) -> tensors.put(name, new Tensor(
                Card.floats(Card.required(tensor.getAsJsonObject(), "values")),
                new Gson().fromJson(Card.required(tensor.getAsJsonObject(), "shape"), long[].class))));
        return tensors;
    }
}
