package org.privsdk;

import static java.util.Collections.singletonMap;
import static org.privsdk.ModelFiles.WAY_OUT;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** A model, checked against its hash. Threads may share one. Closing it frees its native memory. */
public final class Extractor implements AutoCloseable {
    public static final int SAMPLE_RATE = 16_000;
    public static final int WINDOW_SAMPLES = 3200;
    public static final int HOP_SAMPLES = 3040;
    public static final int DIMENSIONS = 896;

    private static final String[] OUTPUTS = {"vectors", "speech", "levels"};

    /** A model folder that is not on the file system, such as one among an app's assets. */
    public interface Folder {
        /** It throws for a file that is not there. */
        byte[] read(String fileName) throws IOException;
    }

    private final Card card;
    private final Graph extractor;
    private final Graph head;

    private Extractor(ModelFiles files) {
        card = files.card("model.json", Card.FORMAT_VERSION, Card::new);
        String extractorSum = files.digest("extractor");
        String headSum = files.digest("head");
        byte[] settings = card.detector.hashedJson().getBytes(StandardCharsets.UTF_8);
        if (!Sha256.hex(Sha256.fromHex(extractorSum + headSum), Sha256.digest(settings)).equals(card.hash())) {
            throw new PrivsdkException(files.name + ": its files do not match the hash in model.json; " + WAY_OUT);
        }
        extractor = files.open("extractor", extractorSum);
        try {
            // A graph that breaks its contract fails now, and not at the first speech.
            embed(new float[WINDOW_SAMPLES]);
            head = files.open("head", headSum);
        } catch (PrivsdkException error) {
            extractor.close();
            throw error;
        }
    }

    /** Loads the same model folder as Python does. */
    public static Extractor load(Path folder) {
        return load(ModelFiles.in(folder), folder.toString());
    }

    /** Loads a model from {@code folder}, which {@code name} names in errors. */
    public static Extractor load(Folder folder, String name) {
        return new Extractor(new ModelFiles(folder, name));
    }

    public Card card() {
        return card;
    }

    /** Starts a recording of mono audio, and keeps only its windows of speech. */
    public SpeechStream stream(int sampleRate) {
        return stream(sampleRate, true);
    }

    /** Starts a recording of mono audio. Without {@code detectSpeech} it keeps every window. */
    public SpeechStream stream(int sampleRate, boolean detectSpeech) {
        return new SpeechStream(this, sampleRate, detectSpeech, null);
    }

    /** Starts a recording that keeps only this voice's speech, some seconds late. With null, it keeps anyone's. */
    public SpeechStream stream(int sampleRate, @Nullable Voice voice) {
        return new SpeechStream(this, sampleRate, true, voice);
    }

    /** Returns the features of a whole recording: mono floats in -1..1. */
    public Features extract(float[] samples, int sampleRate) {
        SpeechStream stream = stream(sampleRate);
        return Features.join(Arrays.asList(stream.push(samples), stream.flush()));
    }

    /** Scores the features of one whole recording with the health head. */
    public Assessment assess(Features features) {
        if (!features.modelId().equals(card.id()) || !features.modelHash().equals(card.hash())) {
            throw new PrivsdkException("these features were made by the model " + features.modelId()
                    + ", not this one; assess with the model that extracted them");
        }
        if (features.isTooNoisy()) {
            return new Assessment(null, null, null, Background.TOO_NOISY);
        }
        if (features.vectors().length < card.minWindows()) {
            return new Assessment(null, null, null, "too little speech");
        }
        Tensor vectors = Tensor.ofRows(features.vectors());
        double score = fromHead(vectors, "score");
        if (score < 0 || score > 1) {
            throw new PrivsdkException(head.source + ": did not return one probability; " + WAY_OUT);
        }
        if (!card.betterThanChance()) {
            return new Assessment(score, null, null, "the model was not shown to be better than chance");
        }
        if (head.hasOutput("distance") && fromHead(vectors, "distance") > 1) {
            return new Assessment(score, null, null, "unlike the recordings that the model was trained on");
        }
        Card.Scale scale = card.scale();
        Double estimate = scale == null
                ? null
                : Math.min(Math.max(fromHead(vectors, "estimate"), scale.lowest()), scale.highest());
        return new Assessment(score, score >= card.threshold(), estimate, null);
    }

    private double fromHead(Tensor vectors, String output) {
        float[] values = head.run(singletonMap("vectors", vectors), output)[0].values;
        if (values.length != 1 || !Float.isFinite(values[0])) {
            throw new PrivsdkException(head.source + ": did not return one " + output + "; " + WAY_OUT);
        }
        return values[0];
    }

    @Override
    public void close() {
        extractor.close();
        head.close();
    }

    /** One window's vector, and whether it passes the learned speech check. */
    static final class Embedding {
        final float[] vector;
        final boolean isSpeech;
        /** Its own level and that of its background, or none if the graph has no {@code levels}. */
        final float[] levelsDb;

        Embedding(float[] vector, boolean isSpeech, float[] levelsDb) {
            this.vector = vector;
            this.isSpeech = isSpeech;
            this.levelsDb = levelsDb;
        }
    }

    // One window at a time, as in Python: ONNX Runtime picks kernels by batch size, and they round differently.
    Embedding embed(float[] window) {
        Double threshold = card.detector.learnedThreshold;
        int count = threshold == null ? 1 : card.detector.minSnrDb == null ? 2 : 3;
        String[] names = Arrays.copyOf(OUTPUTS, count);
        Tensor[] outputs = extractor.run(singletonMap("samples", new Tensor(window, 1, window.length)), names);
        if (outputs[0].values.length != DIMENSIONS
                || (count > 1 && outputs[1].values.length != 1)
                || (count > 2 && outputs[2].values.length != 2)) {
            throw new PrivsdkException(extractor.source + ": returned the wrong shape; " + WAY_OUT);
        }
        for (float value : outputs[0].values) {
            if (!Float.isFinite(value)) {
                throw new PrivsdkException(extractor.source + ": returned NaN or infinity; " + WAY_OUT);
            }
        }
        boolean isSpeech = threshold == null || outputs[1].values[0] >= threshold;
        return new Embedding(outputs[0].values, isSpeech, count > 2 ? outputs[2].values : new float[0]);
    }
}
