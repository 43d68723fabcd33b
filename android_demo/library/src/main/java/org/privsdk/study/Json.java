package org.privsdk.study;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import com.google.gson.JsonParser;
import com.google.gson.JsonPrimitive;
import com.google.gson.Strictness;
import com.google.gson.stream.JsonReader;
import com.google.gson.stream.JsonToken;
import java.io.IOException;
import java.io.StringReader;
import java.time.LocalDate;
import java.time.format.DateTimeParseException;
import org.jspecify.annotations.Nullable;

/** Reads JSON without Gson's leniency. Whatever is wrong is an {@link IllegalArgumentException}. */
final class Json {
    private Json() {}

    static void require(boolean condition, String problem) {
        if (!condition) {
            throw new IllegalArgumentException(problem);
        }
    }

    static JsonObject parse(String text) {
        try {
            JsonReader reader = new JsonReader(new StringReader(text));
            reader.setStrictness(Strictness.STRICT);
            JsonElement parsed = JsonParser.parseReader(reader);
            require(parsed.isJsonObject() && reader.peek() == JsonToken.END_DOCUMENT, "it is not a JSON object");
            return parsed.getAsJsonObject();
        } catch (JsonParseException | IOException error) {
            throw new IllegalArgumentException("it is not JSON", error);
        }
    }

    static boolean has(JsonObject fields, String name) {
        return fields.has(name) && !fields.get(name).isJsonNull();
    }

    static JsonObject object(JsonElement element) {
        require(element != null && element.isJsonObject(), "an object is missing");
        return element.getAsJsonObject();
    }

    static JsonArray array(JsonObject fields, String name) {
        require(has(fields, name) && fields.get(name).isJsonArray(), name + " is not a list");
        return fields.getAsJsonArray(name);
    }

    static JsonArray optionalArray(JsonObject fields, String name) {
        return has(fields, name) ? array(fields, name) : new JsonArray();
    }

    static String text(JsonObject fields, String name) {
        require(primitive(fields, name).isString(), name + " is not text");
        return fields.get(name).getAsString();
    }

    static String text(JsonObject fields, String name, int shortest, int longest) {
        String text = text(fields, name);
        int length = text.codePointCount(0, text.length());
        require(length >= shortest && length <= longest, name + " is too short or too long");
        return text;
    }

    /** Returns null if there is none. */
    static @Nullable LocalDate day(JsonObject fields, String name) {
        try {
            return has(fields, name) ? LocalDate.parse(text(fields, name)) : null;
        } catch (DateTimeParseException error) {
            throw new IllegalArgumentException(name + " is not a date", error);
        }
    }

    static boolean flag(JsonObject fields, String name) {
        require(primitive(fields, name).isBoolean(), name + " is not true or false");
        return fields.get(name).getAsBoolean();
    }

    static double number(JsonObject fields, String name, double least, double most) {
        double value = primitive(fields, name).isNumber() ? fields.get(name).getAsDouble() : Double.NaN;
        require(value >= least && value <= most, name + " is not a number in its range");
        return value;
    }

    static long whole(JsonObject fields, String name, long least, long most) {
        number(fields, name, least, most);
        require(fields.get(name).getAsString().matches("-?[0-9]{1,18}"), name + " is not a whole number");
        return fields.get(name).getAsLong();
    }

    static long whole(JsonObject fields, String name) {
        return whole(fields, name, 0, Long.MAX_VALUE);
    }

    private static JsonPrimitive primitive(JsonObject fields, String name) {
        require(has(fields, name) && fields.get(name).isJsonPrimitive(), name + " is missing");
        return fields.getAsJsonPrimitive(name);
    }
}
