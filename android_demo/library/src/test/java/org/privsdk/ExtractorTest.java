package org.privsdk;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertTrue;
import static org.privsdk.SpeechStreamTest.assertRefused;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import org.junit.Test;

public class ExtractorTest {
    private static Extractor withFile(String changed, UnaryOperator<byte[]> change) {
        return Extractor.load(name -> {
            byte[] content = Samples.read(Samples.TINY_MODEL.resolve(name));
            return name.equals(changed) ? change.apply(content) : content;
        }, "tiny");
    }

    private static Extractor withText(UnaryOperator<String> change) {
        return withFile("model.json", content ->
                change.apply(new String(content, StandardCharsets.UTF_8)).getBytes(StandardCharsets.UTF_8));
    }

    private static Extractor withCard(Consumer<JsonObject> change) {
        return withText(text -> {
            JsonObject card = JsonParser.parseString(text).getAsJsonObject();
            change.accept(card);
            return card.toString();
        });
    }

    @Test
    public void aCardOfVersionOneOpensHoweverAnEditorSavedIt() {
        try (Extractor extractor = withText(text -> "\uFEFF" + text.replace("\n", "\r\n"))) {
            assertEquals("tiny-1", extractor.card().id());
            assertEquals(5, extractor.card().minWindows());
        }
    }

    @Test
    public void theHashCoversBothGraphsAndTheDetector() {
        for (String graph : new String[] {"extractor.onnx", "head.onnx"}) {
            assertRefused("do not match the hash", () -> withFile(graph, bytes -> Arrays.copyOf(bytes, bytes.length - 1)));
        }
        assertRefused("do not match the hash",
                () -> withCard(card -> card.getAsJsonObject("detector").addProperty("aggressiveness", 3)));
    }

    @Test
    public void aBadFolderGetsOneLine() {
        assertRefused("model.json: cannot be read", () -> Extractor.load(Samples.REPOSITORY.resolve("docs")));
        assertRefused("is not JSON", () -> withText(text -> text.substring(0, 100)));
        assertRefused("is not a model card", () -> withText(text -> ""));
        assertRefused("upgrade privsdk", () -> withCard(card -> card.addProperty("format_version", 3)));
        assertRefused("health is missing", () -> withCard(card -> card.remove("health")));
        assertRefused("wrong type", () -> withCard(card -> card.addProperty("health", 1)));
        assertRefused("hop_samples should be 3040", () -> withCard(card -> card.addProperty("hop_samples", 160)));
        assertRefused("cannot be run", () -> new Graph(new byte[] {1, 2, 3}, "damaged.onnx"));
    }

    @Test
    public void settingsAreHashedAsPythonWritesThem() throws IOException {
        String script = "import json, random\n"
                + "random.seed(0)\n"
                + "edges = [0.0, 1.0, -2.0, 1e-4, 1e-5, 100.0, 1e16, 0.1 + 0.2, 2e-3]\n"
                + "for value in edges + [random.random() * 10.0 ** random.randint(-8, 2) for _ in range(500)]:\n"
                + "    settings = {'aggressiveness': 0, 'min_speech_share': 1.0, 'learned_threshold': value}\n"
                + "    print(json.dumps(settings, sort_keys=True, separators=(',', ':')))\n";
        Process python = new ProcessBuilder(System.getProperty("privsdk.python"), "-c", script).start();
        int count = 0;
        try (BufferedReader lines = new BufferedReader(new InputStreamReader(python.getInputStream(), "UTF-8"))) {
            for (String line = lines.readLine(); line != null; line = lines.readLine(), count++) {
                assertEquals(line, new DetectorSettings(JsonParser.parseString(line).getAsJsonObject()).hashedJson());
            }
        }
        assertEquals(509, count);
    }

    @Test
    public void aScoreNeedsEnoughWindowsOfTheSameModel() {
        try (Extractor tiny = Extractor.load(Samples.TINY_MODEL); Extractor paper = Extractor.load(Samples.model("paper"))) {
            float[] level = new float[Extractor.WINDOW_SAMPLES + 4 * Extractor.HOP_SAMPLES];
            Arrays.fill(level, 0.5f);
            Features five = tiny.stream(16_000, false).push(level);
            assertEquals(1 / (1 + Math.exp(-0.5)), tiny.assess(five).score(), 1e-6);
            assertTrue(tiny.assess(five).flagged());
            Assessment four = tiny.assess(tiny.stream(16_000, false).push(Arrays.copyOf(level, level.length - 1)));
            assertNull(four.score());
            assertNull(four.flagged());
            assertRefused("made by the model tiny-1", () -> paper.assess(five));
        }
    }

    @Test
    public void aClosedExtractorRefusesInsteadOfCrashing() {
        Extractor extractor = Extractor.load(Samples.TINY_MODEL);
        SpeechStream stream = extractor.stream(16_000, false);
        extractor.close();
        extractor.close();
        assertRefused("was closed", () -> stream.push(new float[4000]));
    }
}
