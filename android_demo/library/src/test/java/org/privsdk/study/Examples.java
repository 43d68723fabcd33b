package org.privsdk.study;

import com.google.gson.Gson;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Clock;
import java.time.Instant;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.privsdk.Card;
import org.privsdk.Extractor;
import org.privsdk.Samples;

/** A sealed model of rank 2 with five levels, and the fixtures that the Python tests read too. */
final class Examples {
    static final Path FIXTURES = Samples.REPOSITORY.resolve("tests/sdk/device/fixtures/version-1");
    static final Card CARD = Card.parse(Samples.text(FIXTURES.resolve("model/model.json")), "model.json");
    /** Its epsilon is 0.5 a day, of 15. */
    static final String NOISY_LINK = Samples.text(FIXTURES.resolve("link.txt")).trim();

    static final String PLAIN_LINK = NOISY_LINK.replace("pooled", "unordered").replaceAll("&epsilon.*&budget=15.0", "");
    static final String SLIGHT_NOISE_LINK =
            NOISY_LINK.replace("epsilon=0.5", "epsilon=100").replace("budget=15.0", "budget=9000");
    static final long START = 1_767_225_600;
    static final long DAY = 86_400;

    private Examples() {}

    static final class Time extends Clock {
        long now = START + 9 * 3600;

        @Override
        public Instant instant() {
            return Instant.ofEpochSecond(now);
        }

        @Override
        public ZoneId getZone() {
            return ZoneOffset.UTC;
        }

        @Override
        public Clock withZone(ZoneId zone) {
            return this;
        }
    }

    static List<JsonObject> lines(String name) {
        List<JsonObject> lines = new ArrayList<>();
        for (String line : Samples.text(FIXTURES.resolve(name)).split("\n")) {
            lines.add(JsonParser.parseString(line).getAsJsonObject());
        }
        return lines;
    }

    static double[][] table(JsonElement rows) {
        return new Gson().fromJson(rows, double[][].class);
    }

    /** Adds windows at the highest level, from a recording that begins at {@code began}. */
    static void speak(Device device, String task, int windows, long began) {
        float[][] vectors = new float[windows][Extractor.DIMENSIONS];
        double[] starts = new double[windows];
        double[][] basis = CARD.sealing().basis();
        for (int index = 0; index < windows; index++) {
            starts[index] = index * PeriodBuffer.HOP_SECONDS;
            for (int column = 0; column < Extractor.DIMENSIONS; column++) {
                vectors[index][column] = (float) (basis[0][column] + basis[1][column]);
            }
        }
        device.add(vectors, starts, null, task, began, windows * PeriodBuffer.HOP_SECONDS);
    }

    static double[][] rows(String record) {
        JsonObject vectors = Json.parse(record).getAsJsonObject("vectors");
        return vectors == null ? new double[0][] : Matrix.fromJson(vectors).rows;
    }

    /** Of a record with slight noise, from {@link #speak} or from silence. */
    static boolean holdsSpeech(String record) {
        double[] values = rows(record)[0];
        return values[0] + values[1] > Noise.GRID / 2;
    }

    static void copy(Path fixture, Path folder) throws IOException {
        Files.createDirectories(folder.resolve("queue"));
        try (Stream<Path> files = Files.walk(fixture)) {
            for (Path file : files.filter(Files::isRegularFile).toArray(Path[]::new)) {
                Files.copy(file, folder.resolve(fixture.relativize(file)));
            }
        }
    }

    static List<String> queued(Path folder) throws IOException {
        return new ArrayList<>(new Queue(folder.resolve("queue")).batch(10_000, Integer.MAX_VALUE).values());
    }
}
