package org.privsdk;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertTrue;

import com.google.gson.Gson;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.File;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.junit.runners.Parameterized;

/** Against Python's features: the committed fixture, and the cases that tests/android/parity.py has just written. */
@RunWith(Parameterized.class)
public class ParityTest {
    private static final double TOLERANCE = 1e-4;
    private static final double RESAMPLED_TOLERANCE = 1e-2;
    private static final double RESAMPLED_CHOICES = 0.01;
    /** A value on the edge between two levels may round either way, but that must stay rare. */
    private static final double STEPPED_WINDOWS = 0.01;

    @Parameterized.Parameter(0)
    public String name;

    @Parameterized.Parameter(1)
    public Path audio;

    @Parameterized.Parameter(2)
    public Path expected;

    @Parameterized.Parameters(name = "{0}")
    public static List<Object[]> cases() {
        List<Object[]> cases = new ArrayList<>();
        cases.add(new Object[] {
            "fixture",
            Samples.REPOSITORY.resolve("examples/hello.wav"),
            Samples.REPOSITORY.resolve("tests/android/fixtures/hello.paper-1.jsonl")
        });
        File[] folders = new File(System.getProperty("privsdk.parity"), "features").listFiles();
        assertTrue("parity.py wrote no cases", folders != null && folders.length > 0);
        Arrays.sort(folders);
        for (File folder : folders) {
            for (String model : new String[] {"default", "paper"}) {
                Path path = folder.toPath();
                cases.add(new Object[] {
                    folder.getName() + " " + model, path.resolve("audio.wav"), path.resolve(model + ".jsonl")
                });
            }
        }
        return cases;
    }

    @Test
    public void matchesPython() {
        String[] lines = Samples.text(expected).split("\n");
        JsonObject head = JsonParser.parseString(lines[0]).getAsJsonObject();
        JsonObject meta = head.getAsJsonObject("meta");
        Map<Double, float[]> python = new HashMap<>();
        for (int line = 1; line < lines.length; line++) {
            JsonObject window = JsonParser.parseString(lines[line]).getAsJsonObject();
            python.put(window.get("start").getAsDouble(), new Gson().fromJson(window.get("vector"), float[].class));
        }
        Samples samples = new Samples(audio);
        boolean resampled = samples.rate != Extractor.SAMPLE_RATE;
        Path model = Samples.model("default").resolveSibling(meta.get("model_id").getAsString());
        try (Extractor extractor = Extractor.load(model)) {
            Features features = extractor.extract(samples.floats(), samples.rate);
            assertEquals(meta.get("model_hash").getAsString(), features.modelHash());
            assertEquals(meta.get("seconds_heard").getAsDouble(), features.secondsHeard(), 0);
            assertEquals(text(meta.get("reason")), features.reason() == null ? null : features.reason().text());
            assertArrayEquals(new Gson().fromJson(meta.get("warnings"), String[].class), features.warnings().toArray());
            compareWindows(python, features, extractor.card().sealing(), resampled);
            if (head.has("assessment")) {
                JsonObject theirs = head.getAsJsonObject("assessment");
                Assessment ours = extractor.assess(features);
                assertEquals(text(theirs.get("reason")), ours.reason());
                assertClose(theirs.get("score"), ours.score(), resampled ? 1e-2 : 1e-3);
                assertClose(theirs.get("estimate"), ours.estimate(), resampled ? 0.5 : 0.05);
            }
        }
    }

    private static void assertClose(JsonElement theirs, Double ours, double tolerance) {
        if (theirs == null || theirs.isJsonNull()) {
            assertNull(ours);
        } else {
            assertEquals(theirs.getAsDouble(), ours, tolerance);
        }
    }

    private void compareWindows(Map<Double, float[]> python, Features features, Card.Sealing sealing, boolean resampled) {
        int shared = 0;
        int stepped = 0;
        double worst = 0;
        for (int index = 0; index < features.starts().length; index++) {
            float[] theirs = python.get(features.starts()[index]);
            if (theirs == null) {
                continue;
            }
            shared++;
            float[] ours = features.vectors()[index];
            double difference = 0;
            for (int column = 0; column < ours.length; column++) {
                difference = Math.max(difference, Math.abs(ours[column] - theirs[column]));
            }
            if (sealing != null && difference > TOLERANCE) {
                assertWithinOneStep(ours, theirs, sealing);
                stepped++;
            } else {
                worst = Math.max(worst, difference);
            }
        }
        int disputed = python.size() + features.starts().length - 2 * shared;
        System.out.printf(Locale.ROOT, "%n%-22s %5d windows, %d chosen differently, %d a step apart, else within %.1e ",
                name, python.size(), disputed, stepped, worst);
        assertTrue("windows chosen differently", disputed <= (resampled ? Math.ceil(RESAMPLED_CHOICES * shared) : 0));
        assertTrue("windows a step apart", stepped <= Math.ceil(STEPPED_WINDOWS * shared));
        assertEquals(0, worst, resampled ? RESAMPLED_TOLERANCE : TOLERANCE);
    }

    /** The rows of a basis are orthogonal, so each coefficient is a projection. */
    private static void assertWithinOneStep(float[] ours, float[] theirs, Card.Sealing sealing) {
        for (double[] row : sealing.basis()) {
            double along = 0;
            double length = 0;
            for (int column = 0; column < row.length; column++) {
                along += (ours[column] - theirs[column]) * row[column];
                length += row[column] * row[column];
            }
            assertEquals(0, along / length, sealing.step() + TOLERANCE);
        }
    }

    private static String text(JsonElement value) {
        return value.isJsonNull() ? null : value.getAsString();
    }
}
