package org.privsdk;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNotEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import com.google.gson.Gson;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Map;
import java.util.Random;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import org.junit.runner.RunWith;
import org.junit.runners.Parameterized;

/** Against the sessions, the baseline and the change that tests/android/parity.py has just written. */
@RunWith(Parameterized.class)
public class MeasuresTest {
    private static final Path VERSIONS = Paths.get(System.getProperty("privsdk.parity"), "measures");
    /** Of each value, or of 1 if that is more. */
    private static final double TOLERANCE = 1e-3;

    private static final double RESAMPLED_TOLERANCE = 0.02;

    @Rule
    public final TemporaryFolder folder = new TemporaryFolder();

    private final Path cases;
    private final Measures measures;

    public MeasuresTest(String id) {
        cases = VERSIONS.resolve(id);
        measures = Measures.load(Samples.MEASURES.resolveSibling(id));
    }

    @Parameterized.Parameters(name = "{0}")
    public static Object[] versions() {
        return VERSIONS.toFile().list();
    }

    private static JsonObject json(Path file) {
        return JsonParser.parseString(Samples.text(file)).getAsJsonObject();
    }

    private Session measure(String name, TaskKind task) {
        Samples samples = new Samples(cases.resolve(name + ".wav"));
        MeasureStream stream = measures.stream(samples.rate, task, null, !name.endsWith("unprompted"));
        stream.push(samples.floats());
        return stream.flush();
    }

    private Baseline filled() {
        Baseline baseline = new Baseline(measures, 3);
        for (int day = 0; day < 3; day++) {
            assertTrue(baseline.add(measure("usual-" + day, TaskKind.READING)));
        }
        return baseline;
    }

    private static void assertClose(String where, JsonElement python, Map<String, Double> java, double tolerance) {
        assertEquals(new ArrayList<>(python.getAsJsonObject().keySet()), new ArrayList<>(java.keySet()));
        python.getAsJsonObject().asMap().forEach((name, value) -> {
            assertEquals(where + " " + name, value.isJsonNull(), java.get(name) == null);
            if (!value.isJsonNull()) {
                double limit = tolerance * Math.max(1, Math.abs(value.getAsDouble()));
                assertEquals(where + " " + name, value.getAsDouble(), java.get(name), limit);
            }
        });
    }

    private static void assertRefused(String cause, Runnable work) {
        String message = assertThrows(PrivsdkException.class, work::run).getMessage();
        assertTrue(message, message.contains(cause));
    }

    @Test
    public void sessionsMatchPython() {
        JsonObject sessions = json(cases.resolve("sessions.json"));
        assertTrue(sessions.size() > 5);
        sessions.asMap().forEach((name, element) -> {
            JsonObject python = element.getAsJsonObject();
            Session java = measure(name, TaskKind.of(python.get("task").getAsString()));
            double tolerance = name.endsWith("48000") ? RESAMPLED_TOLERANCE : TOLERANCE;
            assertEquals(name, python.get("reason"), new Gson().toJsonTree(java.reason()));
            assertEquals(name, python.get("absent"), new Gson().toJsonTree(java.absent()));
            assertClose(name, python.get("values"), java.values(), tolerance);
            assertClose(name, python.get("conditions"), java.conditions(), tolerance);
            assertEquals(python.get("seconds_heard").getAsDouble(), java.secondsHeard(), 1e-9);
        });
    }

    @Test
    public void theChangeMatchesPythonFromEitherBaseline() {
        JsonObject python = json(cases.resolve("change.json"));
        for (Baseline baseline : Arrays.asList(filled(), Baseline.load(measures, cases.resolve("baseline.json")))) {
            Change java = baseline.compare(measure("slow", TaskKind.READING));
            assertClose("change", python.get("values"), java.values(), 10 * TOLERANCE);
            assertArrayEquals(new Gson().fromJson(python.get("vector"), float[].class), java.vector(), 0.01f);
            assertEquals(python.get("distance").getAsDouble(), java.distance(), 0.01);
            assertEquals(python.get("conditions_changed").getAsBoolean(), java.conditionsChanged());
            assertTrue(java.unusual());
            assertFalse(baseline.compare(measure("usual-1", TaskKind.READING)).unusual());
        }
    }

    @Test
    public void aSavedBaselineOfAnyVersionComparesWhatAnAppMeasuresToday() {
        Measures all = Samples.allMeasures();
        Baseline baseline = Baseline.load(all, cases.resolve("baseline.json"));
        Samples slow = new Samples(cases.resolve("slow.wav"));
        Session session = all.measure(slow.floats(), slow.rate, TaskKind.READING);
        assertEquals(all.id() + " " + measures.id(), session.measuresId() + " " + baseline.measuresId());
        assertClose("change", json(cases.resolve("change.json")).get("values"),
                baseline.compare(session).values(), 10 * TOLERANCE);
        baseline.reset();
        assertEquals(all.id(), baseline.measuresId());
        assertRefused("is not known to", () -> all.stream(16_000, TaskKind.of("singing")));
    }

    @Test
    public void aBaselineIsSavedAsPythonSavesItAndForItsOwnerAlone() throws IOException {
        Path file = folder.getRoot().toPath().resolve("baseline.json");
        Baseline.load(measures, cases.resolve("baseline.json")).save(file);
        assertEquals(json(cases.resolve("baseline.json")), json(file));
        assertEquals("rw-------", PosixFilePermissions.toString(Files.getPosixFilePermissions(file)));
        assertEquals(1, folder.getRoot().list().length);
    }

    @Test
    public void theChunkSizeNeverChangesTheResult() {
        float[] samples = new Samples(cases.resolve("long.wav")).floats();
        Random random = new Random(0);
        MeasureStream stream = measures.stream(16_000, TaskKind.SPEECH);
        for (int from = 0, to; from < samples.length; from = to) {
            to = Math.min(samples.length, from + random.nextInt(1 << random.nextInt(19)));
            stream.push(Arrays.copyOfRange(samples, from, to));
        }
        assertEquals(measure("long", TaskKind.SPEECH).values(), stream.flush().values());
        assertRefused("was flushed", () -> stream.push(samples));
    }

    @Test
    public void aBaselineTakesOnlyUsableSessionsOfOneTaskUntilItIsFull() {
        Baseline baseline = filled();
        Session usual = measure("usual-0", TaskKind.READING);
        assertFalse(baseline.add(usual));
        assertRefused("keep one for each", () -> baseline.compare(measure("vowel", TaskKind.VOWEL)));
        assertRefused("no signal", () -> baseline.compare(measure("silent", TaskKind.READING)));
        String id = baseline.id();
        baseline.reset();
        assertNotEquals(id, baseline.id());
        assertFalse(baseline.add(usual.because(Reason.PAUSED)));
        assertRefused("0 of its 3", () -> baseline.compare(usual));
        assertRefused("give 3 to 100", () -> new Baseline(measures, 2));
    }

    @Test
    public void aDamagedOrForeignFileIsOneLine() {
        String good = filled().toJson();
        for (String text : new String[] {"", "[]", good.substring(0, 200), good.replace("[[", "[[1,"), good.replace("reading", "x")}) {
            assertRefused("is not a baseline", () -> Baseline.parse(measures, text, "file"));
        }
        assertRefused("was not made with", () -> Baseline.parse(measures, good.replace(measures.hash(), "0"), "file"));
        assertRefused("upgrade", () -> Baseline.parse(measures, good.replace("version\":1", "version\":2"), "file"));
        Measures altered = Measures.load(
                name -> Files.readAllBytes(Samples.MEASURES.resolve(name.replace("summary", "compare"))),
                "folder");
        assertRefused("does not match its card", () -> altered.stream(16_000, TaskKind.SPEECH).flush());
    }
}
