package org.privsdk;

import com.google.gson.Gson;
import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import com.google.gson.JsonParser;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * One person's voiceprint. It identifies them: keep it on the device, and out of backups.
 *
 * <p>It follows Python's {@code Voice}, which explains the constants.
 */
public final class Voice {
    /** Of detected speech, which is what 30 seconds of talk hold. */
    public static final int MIN_SECONDS = 20;

    static final double ONE_PERSON = 0.55;

    private static final int FORMAT_VERSION = 1;
    private static final int PIECE_WINDOWS = 8;
    private static final double MIN_GROUP_SHARE = 0.2;
    private static final double CHANCE = 0.6;
    private static final int POWER_ITERATIONS = 200;

    final SpeakerModel model;
    final double coherence;
    private final double[] voiceprint;
    private final double seconds;

    private Voice(SpeakerModel model, double[] voiceprint, double coherence, double seconds) {
        this.model = model;
        this.voiceprint = voiceprint;
        this.coherence = coherence;
        this.seconds = seconds;
    }

    /** Learns a voice from what one or more {@link VoiceSample}s gave. It refuses too little speech, and two people. */
    public static Voice enrol(SpeakerModel model, List<float[]> embeddings) {
        if (secondsOf(embeddings) < MIN_SECONDS) {
            throw new PrivsdkException("too little speech to learn a voice; give about 30 s of one person's talk");
        }
        if (unity(embeddings) < ONE_PERSON) {
            throw new PrivsdkException("it sounds like two people; give speech of one person alone");
        }
        double[] print = unit(total(embeddings));
        double along = 0;
        double lengths = 0;
        for (float[] embedding : embeddings) {
            double[] row = widen(embedding);
            along += dot(row, print);
            lengths += length(row);
        }
        return new Voice(model, print, Math.min(along / lengths, 1), secondsOf(embeddings));
    }

    public static double secondsOf(List<float[]> embeddings) {
        return (double) embeddings.size() * Extractor.HOP_SAMPLES / Extractor.SAMPLE_RATE;
    }

    /** Reads what {@link #toJson} or Python's {@code Voice.save} wrote. */
    public static Voice parse(SpeakerModel model, String json) {
        try {
            JsonObject fields = JsonParser.parseString(json).getAsJsonObject();
            Card.require(Card.has(fields, "format_version"), "it has no version");
            if (fields.get("format_version").getAsInt() > FORMAT_VERSION) {
                throw new PrivsdkException("the voice has a newer format than this library reads; upgrade privsdk");
            }
            Card.require(Stream.of("model_hash", "seconds", "voiceprint", "coherence")
                    .allMatch(name -> Card.has(fields, name)), "a field is missing");
            if (!fields.get("model_hash").getAsString().equals(model.hash)) {
                throw new PrivsdkException("the voice was made by another model than " + model.id + "; enrol it again");
            }
            double[] print = new Gson().fromJson(fields.get("voiceprint"), double[].class);
            Card.require(print.length == model.dimensions && Math.abs(dot(print, print) - 1) < 2e-3, "it does not fit");
            double coherence = fields.get("coherence").getAsDouble();
            Card.require(coherence >= 0 && coherence <= 1, "its coherence is no cosine");
            return new Voice(model, print, coherence, fields.get("seconds").getAsDouble());
        } catch (JsonParseException | IllegalArgumentException | IllegalStateException | UnsupportedOperationException error) {
            // Leave out the cause, whose message may quote the voiceprint.
            throw new PrivsdkException("this is not a voice; enrol it again");
        }
    }

    public String toJson() {
        JsonObject fields = new JsonObject();
        fields.addProperty("format_version", FORMAT_VERSION);
        fields.addProperty("model_id", model.id);
        fields.addProperty("model_hash", model.hash);
        fields.addProperty("seconds", seconds);
        fields.add("voiceprint", new Gson().toJsonTree(voiceprint));
        fields.addProperty("coherence", coherence);
        return fields.toString();
    }

    /** Returns the cosine with the voiceprint, less the threshold, times the embedding's length. */
    double evidence(float[] embedding, double threshold) {
        double[] row = widen(embedding);
        return dot(row, voiceprint) - threshold * length(row);
    }

    /** Parts the speech in two along the direction in which it varies most, and returns the lowest cosine. */
    static double unity(List<float[]> embeddings) {
        List<double[]> pieces = new ArrayList<>();
        for (int end = PIECE_WINDOWS; end <= embeddings.size(); end += PIECE_WINDOWS) {
            pieces.add(total(embeddings.subList(end - PIECE_WINDOWS, end)));
        }
        double meanLength = pieces.stream().mapToDouble(Voice::length).average().orElse(1);
        double[] axis = widestAxis(pieces, meanLength);
        pieces.sort(Comparator.comparingDouble(piece -> dot(unit(piece), axis)));
        double lowest = 1;
        double firstWeight = 0;
        for (int split = 1; split < pieces.size(); split++) {
            firstWeight += length(pieces.get(split - 1)) / meanLength;
            double smaller = Math.min(firstWeight, pieces.size() - firstWeight);
            if (smaller >= MIN_GROUP_SHARE * pieces.size()) {
                double cosine = dot(unit(sum(pieces.subList(0, split))), unit(sum(pieces.subList(split, pieces.size()))));
                lowest = Math.min(lowest, cosine + CHANCE / smaller);
            }
        }
        return lowest;
    }

    private static double[] widestAxis(List<double[]> pieces, double meanLength) {
        double[] total = sum(pieces);
        List<double[]> centred = pieces.stream().map(double[]::clone).collect(Collectors.toList());
        centred.forEach(piece -> add(piece, total, -length(piece) / meanLength / pieces.size()));
        double[] axis = centred.get(0);
        for (int iteration = 0; iteration < POWER_ITERATIONS; iteration++) {
            double[] next = new double[axis.length];
            for (double[] piece : centred) {
                add(next, piece, dot(piece, axis));
            }
            axis = unit(next);
        }
        return axis;
    }

    private static double[] total(List<float[]> rows) {
        return sum(rows.stream().map(Voice::widen).collect(Collectors.toList()));
    }

    private static double[] widen(float[] row) {
        double[] wide = new double[row.length];
        Arrays.setAll(wide, index -> row[index]);
        return wide;
    }

    private static double[] sum(List<double[]> rows) {
        double[] total = new double[rows.get(0).length];
        rows.forEach(row -> add(total, row, 1));
        return total;
    }

    private static void add(double[] total, double[] row, double weight) {
        Arrays.setAll(total, index -> total[index] + weight * row[index]);
    }

    private static double[] unit(double[] vector) {
        double length = length(vector);
        return length == 0 ? vector : Arrays.stream(vector).map(value -> value / length).toArray();
    }

    private static double length(double[] vector) {
        return Math.sqrt(dot(vector, vector));
    }

    private static double dot(double[] left, double[] right) {
        double total = 0;
        for (int index = 0; index < left.length; index++) {
            total += left[index] * right[index];
        }
        return total;
    }
}
