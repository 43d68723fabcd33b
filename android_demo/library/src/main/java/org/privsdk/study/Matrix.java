package org.privsdk.study;

import static org.privsdk.study.Json.require;

import com.google.gson.JsonObject;
import java.util.Base64;
import org.privsdk.Extractor;

/** Rows of numbers, packed with the most significant bit first, in base64. */
final class Matrix {
    static final int MAX_ROWS = 5120;
    private static final int MAX_DATA_BYTES = 600_000;

    final String encoding;
    final double[][] rows;

    Matrix(String encoding, double[][] rows) {
        this.encoding = encoding;
        this.rows = rows;
    }

    static int maxRows(String encoding, int width) {
        return Math.min(MAX_ROWS, MAX_DATA_BYTES * 8 / (bits(encoding) * width));
    }

    static Matrix fromJson(JsonObject fields) {
        String encoding = Json.text(fields, "encoding");
        require(encoding.matches("uint([1-9]|1[0-6])|int32|float32"), "encoding is not known");
        int width = (int) Json.whole(fields, "width", 1, Extractor.DIMENSIONS);
        int count = (int) Json.whole(fields, "rows", 1, Integer.MAX_VALUE);
        int bits = bits(encoding);
        byte[] data = decode(Json.text(fields, "data"), ((long) count * width * bits + 7) / 8);
        double[][] rows = new double[count][width];
        long buffer = 0;
        int buffered = 0;
        int next = 0;
        for (double[] row : rows) {
            for (int column = 0; column < width; column++) {
                for (; buffered < bits; buffered += 8) {
                    buffer = buffer << 8 | data[next++] & 0xff;
                }
                buffered -= bits;
                int value = (int) (buffer >>> buffered);
                buffer &= (1L << buffered) - 1;
                row[column] = encoding.equals("float32") ? Float.intBitsToFloat(value) : (double) value;
            }
        }
        return new Matrix(encoding, rows);
    }

    JsonObject toJson() {
        int bits = bits(encoding);
        byte[] data = new byte[(int) (((long) rows.length * rows[0].length * bits + 7) / 8)];
        long buffer = 0;
        int buffered = 0;
        int next = 0;
        for (double[] row : rows) {
            for (double number : row) {
                int value = encoding.equals("float32") ? Float.floatToIntBits((float) number) : (int) number;
                buffer = buffer << bits | value & 0xffffffffL;
                for (buffered += bits; buffered >= 8; buffered -= 8) {
                    data[next++] = (byte) (buffer >>> buffered - 8);
                }
            }
        }
        if (buffered > 0) {
            data[next] = (byte) (buffer << 8 - buffered);
        }
        JsonObject fields = new JsonObject();
        fields.addProperty("encoding", encoding);
        fields.addProperty("rows", rows.length);
        fields.addProperty("width", rows[0].length);
        fields.addProperty("data", encode(data));
        return fields;
    }

    static String encode(byte[] data) {
        return Base64.getEncoder().encodeToString(data);
    }

    static byte[] decode(String text, long size) {
        byte[] data = Base64.getDecoder().decode(text);
        require(data.length == size, "its base64 does not fit its shape");
        return data;
    }

    static int bits(String encoding) {
        return encoding.startsWith("uint") ? Integer.parseInt(encoding.substring(4)) : 32;
    }
}
