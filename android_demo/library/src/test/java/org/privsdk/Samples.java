package org.privsdk;

import com.google.gson.JsonParser;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;

/** The repository's models, and mono 16-bit WAV files, for tests. */
public final class Samples {
    public static final Path REPOSITORY = Paths.get(System.getProperty("privsdk.repository"));
    public static final Path TINY_MODEL = REPOSITORY.resolve("tests/sdk/fixtures/version-1/model");
    public static final Path MEASURES = REPOSITORY.resolve("sdk/privsdk/models/measures-1");
    public static final Samples HELLO = new Samples(REPOSITORY.resolve("examples/hello.wav"));

    public final int rate;
    public final short[] pcm;

    Samples(Path wav) {
        byte[] bytes = read(wav);
        ByteBuffer content = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
        rate = content.getInt(24);
        int data = new String(bytes, 0, 128, StandardCharsets.ISO_8859_1).indexOf("data") + 8;
        pcm = new short[(bytes.length - data) / 2];
        content.position(data);
        content.asShortBuffer().get(pcm);
    }

    public float[] floats() {
        float[] samples = new float[pcm.length];
        for (int index = 0; index < pcm.length; index++) {
            samples[index] = pcm[index] / 32768f;
        }
        return samples;
    }

    public static Path model(String name) {
        Path models = REPOSITORY.resolve("sdk/privsdk/models");
        String names = text(models.resolve("names.json"));
        return models.resolve(JsonParser.parseString(names).getAsJsonObject().get(name).getAsString());
    }

    public static Measures measures() {
        return Measures.load(MEASURES);
    }

    /** Returns the newest measures with the first, as an app has them. */
    public static Measures allMeasures() {
        return Measures.load(MEASURES.resolveSibling("measures-2")).withEarlier(measures());
    }

    /** Returns so many windows of zeros, one after the other. */
    public static Features windows(Card card, int count, boolean isNoisy) {
        double hop = (double) Extractor.HOP_SAMPLES / Extractor.SAMPLE_RATE;
        double[] starts = IntStream.range(0, count).mapToDouble(at -> at * hop).toArray();
        return new Features(card, new float[count][Extractor.DIMENSIONS], starts, count * hop, count * hop, null,
                isNoisy ? Collections.singletonList(Background.WARNING) : Collections.emptyList());
    }

    public static SpeakerModel speakerModel() {
        return SpeakerModel.load(MEASURES.resolveSibling("voice-1"));
    }

    /** Returns one of the recordings of two people that tests/android/parity.py has just written. */
    public static Samples talk(String name) {
        return new Samples(Paths.get(System.getProperty("privsdk.parity"), "voice", name + ".wav"));
    }

    public List<float[]> embeddings(SpeakerModel model) {
        VoiceSample sample = model.stream(rate);
        sample.push(pcm, pcm.length);
        return sample.flush();
    }

    public static String text(Path file) {
        return new String(read(file), StandardCharsets.UTF_8);
    }

    static byte[] read(Path file) {
        try {
            return Files.readAllBytes(file);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }
}
