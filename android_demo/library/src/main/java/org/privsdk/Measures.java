package org.privsdk;

import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The graphs that give a recording's named measures and compare them with a baseline: the very ones that Python runs.
 * Each is checked against its hash when first needed. Threads may share them. Closing frees their native memory.
 */
public final class Measures implements AutoCloseable {
    private static final String CARD_FILE = "measures.json";

    final MeasuresCard card;
    private final Extractor.Folder folder;
    private final String name;
    private final Map<String, Graph> graphs = new HashMap<>();
    private boolean closed;

    private Measures(Extractor.Folder folder, String name) {
        this.folder = folder;
        this.name = name;
        String json = new String(Extractor.read(folder, name, CARD_FILE), StandardCharsets.UTF_8);
        card = Card.parse(json, name + "/" + CARD_FILE, MeasuresCard::new);
    }

    public static Measures load(Path folder) {
        return load(fileName -> Files.readAllBytes(folder.resolve(fileName)), folder.toString());
    }

    /** Loads the measures from {@code folder}, which {@code name} names in errors. */
    public static Measures load(Extractor.Folder folder, String name) {
        return new Measures(folder, name);
    }

    public String id() {
        return card.id;
    }

    public String hash() {
        return card.hash;
    }

    /** Returns what measures and changes give away, in plain words. */
    public String privacy() {
        return card.privacy;
    }

    /** Returns the measures' names, in the order in which records hold them. */
    public List<String> names() {
        return Collections.unmodifiableList(card.names);
    }

    /** Returns whether another room or microphone can move a measure. */
    public boolean isSensitive(String measure) {
        return card.sensitive.contains(measure);
    }

    /** Returns the measures of a whole recording: mono floats in -1..1. */
    public Session measure(float[] samples, int sampleRate, TaskKind task) {
        MeasureStream stream = stream(sampleRate, task);
        stream.push(samples);
        return stream.flush();
    }

    /** Starts a recording of mono audio. */
    public MeasureStream stream(int sampleRate, TaskKind task) {
        return stream(sampleRate, task, null);
    }

    /** With a voice, other people's turns are left out, and are no pauses. A vowel is never checked. */
    public MeasureStream stream(int sampleRate, TaskKind task, @Nullable Voice voice) {
        return new MeasureStream(this, sampleRate, task, voice);
    }

    @Override
    public synchronized void close() {
        closed = true;
        graphs.values().forEach(Graph::close);
    }

    synchronized Graph graph(String stem) {
        if (closed) {
            throw new PrivsdkException("these measures were closed; load them again");
        }
        return graphs.computeIfAbsent(stem + ".onnx", file -> {
            byte[] content = Extractor.read(folder, name, file);
            if (!Sha256.hex(content).equals(card.graphs.get(file))) {
                throw new PrivsdkException(name + "/" + file + ": does not match its card; " + Extractor.WAY_OUT);
            }
            return new Graph(content, name + "/" + file);
        });
    }

    /** NaN, which the graphs give for what is absent, becomes null. */
    static Map<String, @Nullable Double> byName(List<String> names, float[] values, int from) {
        Map<String, @Nullable Double> named = new LinkedHashMap<>();
        for (int index = 0; index < names.size(); index++) {
            float value = values[from + index];
            named.put(names.get(index), Float.isNaN(value) ? null : Double.valueOf(value));
        }
        return Collections.unmodifiableMap(named);
    }
}
