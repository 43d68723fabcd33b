package org.privsdk.study;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.SocketTimeoutException;
import java.net.URI;
import java.net.URL;
import java.nio.charset.StandardCharsets;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeParseException;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** What the server, or something in between, said to one request. */
final class Answer {
    static final long LONGEST_RETRY_AFTER_SECONDS = 24 * Record.HOUR_SECONDS;
    private static final int TIMEOUT_MILLIS = 60_000;
    private static final int SLOWEST_BYTES_PER_MILLISECOND = 4;
    private static final int MAX_BYTES = 200_000;

    final int status;
    /** The sender's time in seconds since 1970, or null. */
    final Long date;

    private final JsonObject fields;
    private final String retryAfter;

    private Answer(int status, JsonObject fields, String retryAfter, String date) {
        this.status = status;
        this.date = httpDate(date);
        this.fields = fields;
        this.retryAfter = retryAfter == null ? "" : retryAfter.trim();
    }

    static Answer post(Link link, String route, String body) throws IOException {
        return post(link, route, body, TIMEOUT_MILLIS + body.length() / SLOWEST_BYTES_PER_MILLISECOND);
    }

    /** A connection's own timeout starts anew with every byte, so the limit on the whole needs a second thread. */
    static Answer post(Link link, String route, String body, long limitMillis) throws IOException {
        URL url = URI.create(link.server() + "/v1/" + route).toURL();
        // Plain HTTP would show the token to a proxy.
        HttpURLConnection http =
                (HttpURLConnection) (link.isLoopback ? url.openConnection(Proxy.NO_PROXY) : url.openConnection());
        FutureTask<Answer> request = new FutureTask<>(() -> exchange(http, link, body));
        inBackground(request);
        try {
            return request.get(limitMillis, TimeUnit.MILLISECONDS);
        } catch (ExecutionException error) {
            throw error.getCause() instanceof IOException ? (IOException) error.getCause() : new IOException(error);
        } catch (TimeoutException error) {
            throw new SocketTimeoutException("not finished in " + limitMillis / 1000 + " s");
        } catch (InterruptedException error) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("told to stop");
        } finally {
            if (request.cancel(true)) {
                // Even this can wait for a read to end.
                inBackground(http::disconnect);
            }
        }
    }

    private static void inBackground(Runnable work) {
        Thread thread = new Thread(work, "privsdk upload");
        thread.setDaemon(true);
        thread.start();
    }

    private static Answer exchange(HttpURLConnection http, Link link, String body) throws IOException {
        try {
            http.setRequestMethod("POST");
            http.setInstanceFollowRedirects(false);
            http.setConnectTimeout(TIMEOUT_MILLIS);
            http.setReadTimeout(TIMEOUT_MILLIS);
            http.setRequestProperty("Authorization", "Bearer " + link.token);
            http.setRequestProperty("Content-Type", "application/json");
            // Android's own names the phone's make and build.
            http.setRequestProperty("User-Agent", "privsdk");
            http.setDoOutput(true);
            try (OutputStream output = http.getOutputStream()) {
                output.write(body.getBytes(StandardCharsets.UTF_8));
            }
            int status = http.getResponseCode();
            try (InputStream input = status >= 400 ? http.getErrorStream() : http.getInputStream()) {
                return new Answer(status, read(input), http.getHeaderField("Retry-After"), http.getHeaderField("Date"));
            }
        } finally {
            http.disconnect();
        }
    }

    boolean acknowledges(int sent) {
        try {
            return status == 200 && Json.whole(fields, "stored") + Json.whole(fields, "duplicates") == sent;
        } catch (IllegalArgumentException notTheStudy) {
            return false;
        }
    }

    boolean says(int expected, String error) {
        return status == expected && oneLine(fields.get("error")).equals(error);
    }

    /** A proxy's errors name no code. */
    boolean isTheServers() {
        return Json.has(fields, "error");
    }

    /** Returns the cause for each refused record, by its place in the batch. */
    Map<Integer, String> rejections(int sent) {
        Map<Integer, String> causes = new HashMap<>();
        if (status == 413 && sent == 1) {
            causes.put(0, "too large for the server");
        } else if (status == 422) {
            try {
                for (JsonElement element : Json.array(fields, "rejected")) {
                    JsonObject entry = Json.object(element);
                    causes.put((int) Json.whole(entry, "index", 0, sent - 1), oneLine(entry.get("message")));
                }
            } catch (IllegalArgumentException notTheStudy) {
                causes.clear();
            }
        }
        return causes;
    }

    /** Returns the wait in seconds, up to a day, from a number or an HTTP date. */
    long retryAfter(long now) {
        Long until = httpDate(retryAfter);
        double seconds = retryAfter.matches("[0-9]+")
                ? Double.parseDouble(retryAfter)
                : until == null ? 0 : until - (date == null ? now : date);
        return (long) Math.max(0, Math.min(seconds, LONGEST_RETRY_AFTER_SECONDS));
    }

    String describe() {
        return "status " + status + (Json.has(fields, "message") ? ", " + oneLine(fields.get("message")) : "");
    }

    private static Long httpDate(String header) {
        try {
            return ZonedDateTime.parse(header == null ? "" : header, DateTimeFormatter.RFC_1123_DATE_TIME)
                    .toEpochSecond();
        } catch (DateTimeParseException none) {
            return null;
        }
    }

    private static JsonObject read(InputStream input) throws IOException {
        byte[] content = new byte[MAX_BYTES];
        int size = 0;
        for (int count; input != null && (count = input.read(content, size, MAX_BYTES - size)) > 0; ) {
            if (Thread.interrupted()) {
                throw new InterruptedIOException();
            }
            size += count;
        }
        try {
            return Json.parse(new String(content, 0, size, StandardCharsets.UTF_8));
        } catch (IllegalArgumentException notJson) {
            return new JsonObject();
        }
    }

    private static String oneLine(JsonElement message) {
        String text = message != null && message.isJsonPrimitive() ? message.getAsString() : "no cause given";
        return text.substring(0, Math.min(200, text.length())).replaceAll("[\\s\\p{Cc}]+", " ");
    }
}
