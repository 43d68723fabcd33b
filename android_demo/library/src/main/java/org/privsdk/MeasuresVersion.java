package org.privsdk;

import java.util.HashMap;
import java.util.Map;

/** One version of the measures: its card, and its graphs, which are opened when first needed. */
final class MeasuresVersion {
    final MeasuresCard card;
    private final ModelFiles files;
    private final Map<String, Graph> graphs = new HashMap<>();
    private boolean closed;

    MeasuresVersion(ModelFiles files) {
        this.files = files;
        card = files.card("measures.json", MeasuresCard.FORMAT_VERSION, MeasuresCard::new);
    }

    synchronized Graph graph(String stem) {
        if (closed) {
            throw new PrivsdkException("these measures were closed; load them again");
        }
        return graphs.computeIfAbsent(stem, absent -> files.open(stem, card.graphs.get(stem + ".onnx")));
    }

    synchronized void close() {
        closed = true;
        graphs.values().forEach(Graph::close);
    }
}
