package org.privsdk;

import static java.util.Collections.singletonMap;

import com.google.gson.JsonObject;
import java.nio.file.Path;

/** The graph that tells voices apart, checked against its hash. Threads may share it. Closing frees its memory. */
public final class SpeakerModel implements AutoCloseable {
    final String id;
    final String hash;
    final int dimensions;
    private final Graph graph;

    private SpeakerModel(ModelFiles files, JsonObject card) {
        id = Card.text(card, "id");
        hash = Card.text(card, "hash");
        dimensions = Card.required(card, "dimensions").getAsInt();
        graph = files.open("voice", hash);
    }

    public static SpeakerModel load(Path folder) {
        return load(ModelFiles.in(folder), folder.toString());
    }

    /** Loads it from {@code folder}, which {@code name} names in errors. */
    public static SpeakerModel load(Extractor.Folder folder, String name) {
        ModelFiles files = new ModelFiles(folder, name);
        return files.card("voice.json", 1, card -> new SpeakerModel(files, card));
    }

    /** Starts a recording of mono audio from which a voice is to be learned. */
    public VoiceSample stream(int sampleRate) {
        return new VoiceSample(this, sampleRate);
    }

    @Override
    public void close() {
        graph.close();
    }

    float[] embed(float[] window) {
        return graph.run(singletonMap("samples", new Tensor(window, 1, window.length)), "embedding")[0].values;
    }
}
