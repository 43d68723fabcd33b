package org.privsdk;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The graphs that give a recording's named measures and compare them with a baseline: the very ones that Python runs.
 * Each is checked against its hash when first needed. Threads may share them. Closing frees their native memory.
 */
public final class Measures implements AutoCloseable {
    final MeasuresCard card;
    /** This version, and then any earlier ones. */
    final List<MeasuresVersion> versions;

    Measures(List<MeasuresVersion> versions) {
        this.versions = versions;
        card = versions.get(0).card;
    }

    public static Measures load(Path folder) {
        return load(ModelFiles.in(folder), folder.toString());
    }

    /** Loads the measures from {@code folder}, which {@code name} names in errors. */
    public static Measures load(Extractor.Folder folder, String name) {
        return new Measures(Collections.singletonList(new MeasuresVersion(new ModelFiles(folder, name))));
    }

    /**
     * Returns these measures, able to serve a baseline or a study of {@code earlier} ones too. A recording is then
     * measured by each version, as no audio is kept to measure again.
     */
    public Measures withEarlier(Measures earlier) {
        List<MeasuresVersion> all = new ArrayList<>(versions);
        all.addAll(earlier.versions);
        return new Measures(all);
    }

    /** Returns just the version with this hash, or null. It is closed when these are. */
    public @Nullable Measures version(String hash) {
        for (MeasuresVersion version : versions) {
            if (version.card.hash.equals(hash)) {
                return new Measures(Collections.singletonList(version));
            }
        }
        return null;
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

    /** Returns a measure's name for a reader, such as "Speech rate". */
    public String title(String measure) {
        return card.titles.getOrDefault(measure, measure);
    }

    /** Returns whether another room or microphone can move a measure. */
    public boolean isSensitive(String measure) {
        return card.sensitive.contains(measure);
    }

    /** Returns the kinds of task that these measures know. */
    public List<TaskKind> kinds() {
        return new ArrayList<>(card.tasks.keySet());
    }

    /** Returns whether the voice check knows this kind of task, and may learn from it. */
    public boolean isTalk(TaskKind kind) {
        return card.tasks.containsKey(kind) && card.task(kind).isTalk;
    }

    /** Returns the measures of a whole recording: mono floats in -1..1. */
    public Session measure(float[] samples, int sampleRate, TaskKind task) {
        MeasureStream stream = stream(sampleRate, task);
        stream.push(samples);
        return stream.flush();
    }

    /** Starts a recording of a task, in mono audio. */
    public MeasureStream stream(int sampleRate, TaskKind task) {
        return stream(sampleRate, task, null, true);
    }

    /** The same, with the voice check. Here {@link TaskKind#SPEECH} is taken for unprompted listening. */
    public MeasureStream stream(int sampleRate, TaskKind task, @Nullable Voice voice) {
        return stream(sampleRate, task, voice, task != TaskKind.SPEECH);
    }

    /**
     * With a voice, other people's turns are left out, and are no pauses. Only talk is checked. Unless the person was
     * {@code prompted}, a silence of over 10 s is no pause.
     */
    public MeasureStream stream(int sampleRate, TaskKind task, @Nullable Voice voice, boolean prompted) {
        return new MeasureStream(this, sampleRate, task, voice, prompted);
    }

    @Override
    public void close() {
        versions.forEach(MeasuresVersion::close);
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
