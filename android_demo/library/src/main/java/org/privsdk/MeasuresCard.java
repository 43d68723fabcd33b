package org.privsdk;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/** What a phone needs of {@code measures.json}. */
final class MeasuresCard {
    final String id;
    final String hash;
    final String privacy;
    /** The SHA-256 of each file, in the order of their names. */
    final Map<String, String> graphs = new TreeMap<>();

    final int blockSamples;
    final int minSamples;
    final int statistics;
    final List<String> names = new ArrayList<>();
    final Set<String> sensitive = new HashSet<>();
    final List<String> conditions = new ArrayList<>();
    final List<String> causes = new ArrayList<>();

    MeasuresCard(JsonObject fields) {
        id = Card.required(fields, "id").getAsString();
        hash = Card.required(fields, "hash").getAsString();
        privacy = Card.required(fields, "privacy").getAsString();
        blockSamples = Card.required(fields, "block_samples").getAsInt();
        minSamples = Card.required(fields, "min_samples").getAsInt();
        statistics = Card.required(fields, "statistics").getAsInt();
        Card.section(fields, "graphs").asMap().forEach((file, sum) -> graphs.put(file, sum.getAsString()));
        for (JsonElement measure : Card.required(fields, "measures").getAsJsonArray()) {
            String name = Card.required(measure.getAsJsonObject(), "name").getAsString();
            names.add(name);
            if (Card.required(measure.getAsJsonObject(), "sensitive").getAsBoolean()) {
                sensitive.add(name);
            }
        }
        Card.required(fields, "conditions").getAsJsonArray().forEach(name -> conditions.add(name.getAsString()));
        Card.required(fields, "causes").getAsJsonArray().forEach(cause -> causes.add(cause.getAsString()));
        String sums = String.join("", graphs.values());
        Card.require(Sha256.hex(sums.getBytes(StandardCharsets.UTF_8)).equals(hash), "does not match its own hash");
    }

    /** A session as the graphs take it: its values, its conditions and its seconds of speech. */
    int rowLength() {
        return names.size() + conditions.size() + 1;
    }
}
