package org.privsdk;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/** What a phone needs of {@code measures.json}. */
final class MeasuresCard {
    static final int FORMAT_VERSION = 2;

    final String id;
    final String hash;
    final String privacy;
    /** The SHA-256 of each file, in the order of their names. */
    final Map<String, String> graphs = new TreeMap<>();

    final int blockSamples;
    final int minSamples;
    final int statistics;
    final List<String> names = new ArrayList<>();
    final Map<String, String> titles = new HashMap<>();
    final Set<String> sensitive = new HashSet<>();
    /** The measures for which a ratio means something. */
    final Set<String> proportional = new HashSet<>();

    final List<String> conditions = new ArrayList<>();
    final List<String> causes = new ArrayList<>();
    final Map<TaskKind, Task> tasks = new LinkedHashMap<>();

    /** How one kind of task is measured. */
    static final class Task {
        final List<String> graphs = new ArrayList<>();
        final Map<String, Tensor> inputs = new HashMap<>();
        boolean isTalk;
    }

    MeasuresCard(JsonObject fields) {
        id = Card.text(fields, "id");
        hash = Card.text(fields, "hash");
        privacy = Card.text(fields, "privacy");
        blockSamples = Card.required(fields, "block_samples").getAsInt();
        minSamples = Card.required(fields, "min_samples").getAsInt();
        statistics = Card.required(fields, "statistics").getAsInt();
        Card.section(fields, "graphs").asMap().forEach((file, sum) -> graphs.put(file, sum.getAsString()));
        for (JsonElement element : Card.required(fields, "measures").getAsJsonArray()) {
            readMeasure(element.getAsJsonObject());
        }
        if (Card.required(fields, "format_version").getAsInt() == 1) {
            addTasksOfVersion1();
        } else {
            Card.required(fields, "tasks").getAsJsonArray().forEach(task -> readTask(task.getAsJsonObject()));
        }
        Card.required(fields, "conditions").getAsJsonArray().forEach(name -> conditions.add(name.getAsString()));
        Card.required(fields, "causes").getAsJsonArray().forEach(cause -> causes.add(cause.getAsString()));
        String sums = String.join("", graphs.values());
        Card.require(Sha256.hex(sums.getBytes(StandardCharsets.UTF_8)).equals(hash), "does not match its own hash");
    }

    Task task(TaskKind kind) {
        if (!tasks.containsKey(kind)) {
            throw new PrivsdkException("the task " + kind + " is not known to " + id + "; give one of " + tasks.keySet());
        }
        return tasks.get(kind);
    }

    /** A session as the graphs take it: its values, its conditions and its seconds of speech. */
    int rowLength() {
        return names.size() + conditions.size() + 1;
    }

    private void readMeasure(JsonObject measure) {
        String name = Card.text(measure, "name");
        names.add(name);
        titles.put(name, Card.text(measure, "title"));
        if (Card.required(measure, "sensitive").getAsBoolean()) {
            sensitive.add(name);
        }
        if (Card.has(measure, "log_offset")) {
            proportional.add(name);
        }
    }

    private void readTask(JsonObject fields) {
        Task task = new Task();
        Card.required(fields, "graphs").getAsJsonArray().forEach(graph -> task.graphs.add(graph.getAsString()));
        Card.section(fields, "inputs").asMap().forEach((name, values) -> task.inputs.put(name, Tensor.of(Card.floats(values))));
        task.isTalk = Card.required(fields, "is_talk").getAsBoolean();
        tasks.put(TaskKind.of(Card.text(fields, "kind")), task);
    }

    /** Version 1 has no table of kinds. */
    private void addTasksOfVersion1() {
        for (TaskKind kind : Arrays.asList(TaskKind.READING, TaskKind.SPEECH, TaskKind.VOWEL)) {
            Task task = new Task();
            task.isTalk = kind != TaskKind.VOWEL;
            task.graphs.addAll(task.isTalk ? Arrays.asList("frames") : Arrays.asList("frames", "cycles"));
            task.inputs.put("vowel", Tensor.of(task.isTalk ? 0 : 1));
            tasks.put(kind, task);
        }
    }
}
