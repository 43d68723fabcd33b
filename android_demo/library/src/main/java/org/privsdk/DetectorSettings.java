package org.privsdk;

import com.google.gson.JsonObject;
import java.math.BigDecimal;
import java.math.MathContext;
import java.math.RoundingMode;
import java.util.Locale;
import java.util.StringJoiner;

/** The card's {@code detector}: which windows count as speech. */
final class DetectorSettings {
    static final DetectorSettings DEFAULT = new DetectorSettings(new JsonObject());

    private static final int AGGRESSIVENESS = 2;
    private static final double MIN_SPEECH_SHARE = 0.5;

    final int aggressiveness;
    final double minSpeechShare;
    /** Null if the graph has no {@code speech} output. */
    final Double learnedThreshold;
    /** Whether that output decides alone, without WebRTC's detector. */
    final boolean graphOnly;
    /** Null if the graph has no {@code levels} output. */
    final Double minSnrDb;

    DetectorSettings(JsonObject fields) {
        aggressiveness = Card.has(fields, "aggressiveness") ? fields.get("aggressiveness").getAsInt() : AGGRESSIVENESS;
        minSpeechShare =
                Card.has(fields, "min_speech_share") ? fields.get("min_speech_share").getAsDouble() : MIN_SPEECH_SHARE;
        learnedThreshold = Card.has(fields, "learned_threshold") ? fields.get("learned_threshold").getAsDouble() : null;
        graphOnly = Card.has(fields, "graph_only") && fields.get("graph_only").getAsBoolean();
        minSnrDb = Card.has(fields, "min_snr_db") ? fields.get("min_snr_db").getAsDouble() : null;
        Card.require(
                aggressiveness >= 0 && aggressiveness <= 3 && minSpeechShare > 0 && minSpeechShare <= 1
                        && (learnedThreshold == null ? !graphOnly && minSnrDb == null : Double.isFinite(learnedThreshold))
                        && (minSnrDb == null || Double.isFinite(minSnrDb)),
                "detector is out of range");
    }

    /** Returns what the model's hash covers: the settings that differ from their defaults, as Python writes them. */
    String hashedJson() {
        StringJoiner json = new StringJoiner(",", "{", "}");
        if (aggressiveness != AGGRESSIVENESS) {
            json.add("\"aggressiveness\":" + aggressiveness);
        }
        if (graphOnly) {
            json.add("\"graph_only\":true");
        }
        if (learnedThreshold != null) {
            json.add("\"learned_threshold\":" + pythonRepr(learnedThreshold));
        }
        if (minSnrDb != null) {
            json.add("\"min_snr_db\":" + pythonRepr(minSnrDb));
        }
        if (minSpeechShare != MIN_SPEECH_SHARE) {
            json.add("\"min_speech_share\":" + pythonRepr(minSpeechShare));
        }
        return json.toString();
    }

    /** Returns the fewest digits that read back as {@code value}. Double.toString differs in digits and in form. */
    static String pythonRepr(double value) {
        if (value == 0) {
            return Double.toString(value);
        }
        BigDecimal shortest;
        int precision = 1;
        do {
            shortest = new BigDecimal(value).round(new MathContext(precision++, RoundingMode.HALF_EVEN));
        } while (Double.parseDouble(shortest.toString()) != value);
        shortest = shortest.stripTrailingZeros();
        int exponent = shortest.precision() - shortest.scale() - 1;
        if (exponent < -4 || exponent >= 16) {
            return shortest.movePointLeft(exponent).stripTrailingZeros().toPlainString()
                    + String.format(Locale.ROOT, "e%+03d", exponent);
        }
        return shortest.toPlainString() + (shortest.scale() > 0 ? "" : ".0");
    }
}
