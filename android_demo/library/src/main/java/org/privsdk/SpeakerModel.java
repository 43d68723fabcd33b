package org.privsdk;

import static java.util.Collections.singletonMap;

import com.google.gson.JsonObject;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/** The graph that tells voices apart, checked against its hash. Threads may share it. Closing frees its memory. */
public final class SpeakerModel implements AutoCloseable {
    final String id;
    final String hash;
    final int dimensions;
    private final Graph graph;

    private SpeakerModel(Extractor.Folder folder, String name) {
        String json = new String(Extractor.read(folder, name, "voice.json"), StandardCharsets.UTF_8);
        JsonObject card = Card.parse(json, name + "/voice.json", fields -> {
            Card.require(fields.has("id") && fields.has("hash") && fields.has("dimensions"), "is not a speaker model");
            return fields;
        });
        id = card.get("id").getAsString();
        hash = card.get("hash").getAsString();
        dimensions = card.get("dimensions").getAsInt();
        byte[] content = Extractor.read(folder, name, "voice.onnx");
        if (!Sha256.hex(content).equals(hash)) {
            throw new PrivsdkException(name + "/voice.onnx: does not match its card; " + Extractor.WAY_OUT);
        }
        graph = new Graph(content, name + "/voice.onnx");
    }

    public static SpeakerModel load(Path folder) {
        return load(fileName -> Files.readAllBytes(folder.resolve(fileName)), folder.toString());
    }

    /** Loads it from {@code folder}, which {@code name} names in errors. */
    public static SpeakerModel load(Extractor.Folder folder, String name) {
        return new SpeakerModel(folder, name);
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
