package org.privsdk;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import com.google.gson.Gson;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Arrays;
import org.junit.Test;

/** Against the voice and the sessions that tests/android/parity.py has just written. */
public class VoiceTest {
    private static final Path CASES = Paths.get(System.getProperty("privsdk.parity"), "voice");
    private static final SpeakerModel MODEL = Samples.speakerModel();
    private static final Measures MEASURES = Samples.measures();
    private static final String SAVED = Samples.text(CASES.resolve("voice.json"));
    private static final JsonObject PYTHON = json(Samples.text(CASES.resolve("expected.json")));

    private static JsonObject json(String text) {
        return JsonParser.parseString(text).getAsJsonObject();
    }

    private static double[] numbers(JsonElement array) {
        return new Gson().fromJson(array, double[].class);
    }

    private static Session measure(String name, int chunk) {
        MeasureStream stream = MEASURES.stream(16_000, TaskKind.SPEECH, Voice.parse(MODEL, SAVED));
        float[] samples = Samples.talk(name).floats();
        for (int at = 0; at < samples.length; at += chunk) {
            stream.push(Arrays.copyOfRange(samples, at, Math.min(at + chunk, samples.length)));
        }
        return stream.flush();
    }

    private static void assertRefused(String cause, Runnable work) {
        String message = assertThrows(PrivsdkException.class, work::run).getMessage();
        assertTrue(message, message.contains(cause));
    }

    @Test
    public void enrolmentGivesPythonsVoice() {
        double[] constants = {VoiceCheck.THRESHOLD, VoiceCheck.PER_COHERENCE, VoiceCheck.SWITCH_IN_SPEECH,
            VoiceCheck.SWITCH_IN_PAUSE, Voice.ONE_PERSON};
        assertArrayEquals(numbers(PYTHON.get("constants")), constants, 0);
        PYTHON.getAsJsonObject("unity").asMap().forEach((name, unity) ->
                assertEquals(name, unity.getAsDouble(), Voice.unity(Samples.talk(name).embeddings(MODEL)), 1e-3));
        JsonObject python = json(SAVED);
        JsonObject java = json(Voice.enrol(MODEL, Samples.talk("one").embeddings(MODEL)).toJson());
        assertArrayEquals(numbers(python.remove("voiceprint")), numbers(java.remove("voiceprint")), 1e-4);
        assertEquals(python.remove("coherence").getAsDouble(), java.remove("coherence").getAsDouble(), 1e-4);
        assertEquals(python, java);
    }

    @Test
    public void theSameTurnsAreLeftOutWhateverTheChunkSize() {
        PYTHON.getAsJsonObject("sessions").asMap().forEach((name, element) -> {
            JsonObject python = element.getAsJsonObject();
            Session java = measure(name, 777);
            assertEquals(name, python.get("others_share").getAsDouble(), java.othersShare(), 0);
            assertEquals(name, new Gson().toJsonTree(java.reason()), python.get("reason"));
            python.getAsJsonObject("values").asMap().forEach((measure, value) -> {
                if (!value.isJsonNull()) {
                    double limit = 1e-3 * Math.max(1, Math.abs(value.getAsDouble()));
                    assertEquals(name + " " + measure, value.getAsDouble(), java.values().get(measure), limit);
                }
            });
        });
        assertEquals(measure("dinner", 777).values(), measure("dinner", 100_000).values());
    }

    @Test
    public void vectorsComeFromTheSameWindowsAsInPython() {
        try (Extractor extractor = Extractor.load(Samples.model("default"))) {
            PYTHON.getAsJsonObject("features").asMap().forEach((name, python) -> {
                SpeechStream stream = extractor.stream(16_000, Voice.parse(MODEL, SAVED));
                Features java = Features.join(Arrays.asList(stream.push(Samples.talk(name).floats()), stream.flush()));
                assertArrayEquals(name, numbers(python.getAsJsonObject().get("starts")), java.starts(), 1e-9);
                assertEquals(name, python.getAsJsonObject().get("warnings"), new Gson().toJsonTree(java.warnings()));
            });
        }
    }

    @Test
    public void whatCannotBeAVoiceIsRefused() {
        assertRefused("too little speech", () -> Voice.enrol(MODEL, Samples.HELLO.embeddings(MODEL)));
        assertRefused("two people", () -> Voice.enrol(MODEL, Samples.talk("two").embeddings(MODEL)));
        assertRefused("upgrade", () -> Voice.parse(MODEL, "{\"format_version\":2}"));
        assertRefused("another model", () -> Voice.parse(MODEL, SAVED.replace(MODEL.hash, "0")));
        for (String text : new String[] {"", "[]", "{\"format_version\":1}", SAVED.replace("[", "[0.5,")}) {
            assertRefused("not a voice", () -> Voice.parse(MODEL, text));
        }
    }
}
