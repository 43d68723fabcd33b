package org.privsdk;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.function.UnaryOperator;
import org.junit.Test;

/** The folders that {@code privsdk mobile} has just written, for tests/android/parity.py. */
public class MobileTest {
    private static final Path FOLDERS = Paths.get(System.getProperty("privsdk.parity"), "mobile");
    private static final Path MODEL = FOLDERS.resolve(Samples.model("default").getFileName());

    private static Extractor.Folder edited(String file, UnaryOperator<String> edit) {
        return name -> {
            String bytes = new String(Files.readAllBytes(MODEL.resolve(name)), StandardCharsets.ISO_8859_1);
            return (name.equals(file) ? edit.apply(bytes) : bytes).getBytes(StandardCharsets.ISO_8859_1);
        };
    }

    private static void assertRefused(String cause, Runnable work) {
        String message = assertThrows(PrivsdkException.class, work::run).getMessage();
        assertTrue(message, message.contains(cause));
    }

    @Test
    public void convertedModelsGiveTheOriginalsResultsUnderTheOriginalsHash() {
        float[] hello = Samples.HELLO.floats();
        Features original = Extractor.load(Samples.model("default")).extract(hello, Samples.HELLO.rate);
        Features converted = Extractor.load(MODEL).extract(hello, Samples.HELLO.rate);
        assertEquals(original.modelHash(), converted.modelHash());
        assertArrayEquals(original.starts(), converted.starts(), 0);
        assertArrayEquals(original.vectors()[3], converted.vectors()[3], 1e-4f);

        Measures measures = Samples.allMeasures();
        Session session = Measures.load(FOLDERS.resolve(measures.id())).measure(hello, Samples.HELLO.rate, TaskKind.SPEECH);
        double pitch = measures.measure(hello, Samples.HELLO.rate, TaskKind.SPEECH).values().get("pitch");
        assertEquals(pitch, session.by(measures).values().get("pitch"), 0.01);
        assertArrayEquals(Samples.HELLO.embeddings(Samples.speakerModel()).get(0),
                Samples.HELLO.embeddings(SpeakerModel.load(FOLDERS.resolve("voice-1"))).get(0), 1e-3f);
    }

    @Test
    public void theKnownAnswersHoldAndAWrongOneIsFound() {
        File[] folders = FOLDERS.toFile().listFiles(File::isDirectory);
        assertEquals(3, folders.length);
        for (File folder : folders) {
            KnownAnswers.check(folder.toPath());
        }
        Extractor.Folder wrong = edited("known-answers.json",
                text -> text.replaceFirst("(?s)(\"outputs\".*?\"values\": ?\\[)[^,\\]]*", "$1 99"));
        assertRefused("gives another", () -> KnownAnswers.check(wrong, "model"));
    }

    @Test
    public void aDamagedOrForeignConversionIsOneLine() {
        assertRefused("does not match its card", () -> Extractor.load(edited("head.ort", bytes -> bytes + " "), "model"));
        assertRefused("do not match the hash", () -> Extractor.load(
                edited("mobile.json", text -> text.replaceFirst("(\"source_sha256\": ?\")[0-9a-f]{8}", "$100000000")), "model"));
        assertRefused("upgrade", () -> Extractor.load(
                edited("mobile.json", text -> text.replaceFirst("(\"format_version\": ?)1", "$12")), "model"));
    }
}
