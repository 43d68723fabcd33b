package org.privsdk;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import com.google.gson.JsonParser;
import java.util.Arrays;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** What a phone needs of {@code model.json}: what the model is, how to read its score, and what it leaks. */
public final class Card {
    static final int FORMAT_VERSION = 2;

    final DetectorSettings detector;
    private final String id;
    private final String hash;
    private final String privacy;
    private final String condition;
    private final int minWindows;
    private final double threshold;
    private final boolean betterThanChance;
    private final @Nullable Scale scale;
    private final @Nullable Sealing sealing;

    Card(JsonObject fields) {
        expect(fields, "sample_rate", Extractor.SAMPLE_RATE);
        expect(fields, "window_samples", Extractor.WINDOW_SAMPLES);
        expect(fields, "hop_samples", Extractor.HOP_SAMPLES);
        id = required(fields, "id").getAsString();
        hash = required(fields, "hash").getAsString();
        privacy = required(fields, "privacy").getAsString();
        detector = new DetectorSettings(has(fields, "detector") ? section(fields, "detector") : new JsonObject());
        JsonObject health = section(fields, "health");
        condition = required(health, "condition").getAsString();
        minWindows = required(health, "min_windows").getAsInt();
        threshold = required(health, "threshold").getAsDouble();
        require(minWindows >= 1 && threshold >= 0 && threshold <= 1, "health is out of range");
        betterThanChance = !has(health, "better_than_chance") || health.get("better_than_chance").getAsBoolean();
        scale = has(health, "scale") ? new Scale(section(health, "scale")) : null;
        sealing = has(fields, "sealing") ? new Sealing(section(fields, "sealing")) : null;
    }

    /** Reads the text of a {@code model.json}, which {@code source} names in errors. */
    public static Card parse(String json, String source) {
        return parse(json, source, FORMAT_VERSION, Card::new);
    }

    static <T> T parse(String json, String source, int newestVersion, Function<JsonObject, T> reader) {
        try {
            JsonElement parsed = JsonParser.parseString(json);
            require(parsed.isJsonObject(), "is not a model card");
            JsonObject fields = parsed.getAsJsonObject();
            if (has(fields, "format_version") && fields.get("format_version").getAsInt() > newestVersion) {
                throw new PrivsdkException(source + ": has a newer format than this library reads; upgrade privsdk");
            }
            return reader.apply(fields);
        } catch (JsonParseException error) {
            throw new PrivsdkException(source + ": is not JSON; " + ModelFiles.WAY_OUT, error);
        } catch (NumberFormatException | IllegalStateException | UnsupportedOperationException error) {
            throw new PrivsdkException(source + ": a field has the wrong type; " + ModelFiles.WAY_OUT, error);
        } catch (IllegalArgumentException error) {
            throw new PrivsdkException(source + ": " + error.getMessage() + "; " + ModelFiles.WAY_OUT, error);
        }
    }

    public String id() {
        return id;
    }

    public String hash() {
        return hash;
    }

    /** Returns what the vectors give away, in plain words. */
    public String privacy() {
        return privacy;
    }

    /** Returns what the health head was trained for. */
    public String condition() {
        return condition;
    }

    /** Returns how many windows a score needs. */
    public int minWindows() {
        return minWindows;
    }

    /** Returns the score from which a recording is flagged. */
    public double threshold() {
        return threshold;
    }

    /** Returns false if training did not show that, and then nothing is flagged. */
    public boolean betterThanChance() {
        return betterThanChance;
    }

    /** Returns what {@link Assessment#estimate} is measured in, or null if the model gives none. */
    public @Nullable Scale scale() {
        return scale;
    }

    /** The scale of the ratings that a model learned from. */
    public static final class Scale {
        private final String name;
        private final double lowest;
        private final double highest;
        private final double usualError;

        private Scale(JsonObject fields) {
            name = required(fields, "name").getAsString();
            lowest = required(fields, "lowest").getAsDouble();
            highest = required(fields, "highest").getAsDouble();
            usualError = required(fields, "usual_error").getAsDouble();
        }

        public String name() {
            return name;
        }

        public double lowest() {
            return lowest;
        }

        public double highest() {
            return highest;
        }

        /** Returns how far, on average, an estimate lies from the rating. */
        public double usualError() {
            return usualError;
        }
    }

    /** Returns null if the model is not sealed. */
    public @Nullable Sealing sealing() {
        return sealing;
    }

    /** {@code vectors = code @ basis}, where each value of {@code code} is one of {@code levels}, {@code step} apart. */
    public static final class Sealing {
        private final double step;
        private final int levels;
        private final double[][] basis;

        private Sealing(JsonObject fields) {
            step = required(fields, "step").getAsDouble();
            levels = required(fields, "levels").getAsInt();
            JsonArray rows = required(fields, "basis").getAsJsonArray();
            int rank = required(fields, "rank").getAsInt();
            require(step > 0 && levels >= 2 && rank >= 1 && rows.size() == rank, "sealing is out of range");
            basis = new double[rank][Extractor.DIMENSIONS];
            for (int row = 0; row < rank; row++) {
                JsonArray values = rows.get(row).getAsJsonArray();
                require(values.size() == Extractor.DIMENSIONS, "sealing.basis has a row of the wrong length");
                for (int column = 0; column < values.size(); column++) {
                    basis[row][column] = values.get(column).getAsDouble();
                }
            }
        }

        public int rank() {
            return basis.length;
        }

        public double step() {
            return step;
        }

        public int levels() {
            return levels;
        }

        /** Returns a copy of the {@code [rank][896]} basis. */
        public double[][] basis() {
            return Arrays.stream(basis).map(double[]::clone).toArray(double[][]::new);
        }
    }

    static boolean has(JsonObject fields, String name) {
        return fields.has(name) && !fields.get(name).isJsonNull();
    }

    static void require(boolean condition, String problem) {
        if (!condition) {
            throw new IllegalArgumentException(problem);
        }
    }

    static JsonElement required(JsonObject fields, String name) {
        require(has(fields, name), name + " is missing");
        return fields.get(name);
    }

    static String text(JsonObject fields, String name) {
        return required(fields, name).getAsString();
    }

    /** Null is NaN. */
    static float[] floats(JsonElement list) {
        JsonArray cells = list.getAsJsonArray();
        float[] values = new float[cells.size()];
        for (int index = 0; index < values.length; index++) {
            values[index] = cells.get(index).isJsonNull() ? Float.NaN : (float) cells.get(index).getAsDouble();
        }
        return values;
    }

    static JsonObject section(JsonObject fields, String name) {
        return required(fields, name).getAsJsonObject();
    }

    private static void expect(JsonObject fields, String name, int value) {
        require(!has(fields, name) || fields.get(name).getAsInt() == value, name + " should be " + value);
    }
}
