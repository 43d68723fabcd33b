package org.privsdk.study;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonPrimitive;
import java.io.ByteArrayOutputStream;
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
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.privsdk.PrivsdkException;

/** What the server, or something in between, said to one request. */
final class Answer {
    static final long LONGEST_RETRY_AFTER_SECONDS = 24 * Record.HOUR_SECONDS;
    static final int MAX_BYTES = 1_000_000;

    private static final int TIMEOUT_MILLIS = 60_000;
    private static final int SLOWEST_BYTES_PER_MILLISECOND = 4;

    final int status;
    /** The sender's time in seconds since 1970, or null. */
    final Long date;

    final byte[] content;
    private final String retryAfter;

    private Answer(int status, byte[] content, String retryAfter, String date) {
        this.status = status;
        this.date = httpDate(date);
        this.content = content;
        this.retryAfter = retryAfter == null ? "" : retryAfter.trim();
    }

    static Answer post(Link link, String route, String body, String deviceState) throws IOException {
        return post(link, route, body, deviceState, TIMEOUT_MILLIS + body.length() / SLOWEST_BYTES_PER_MILLISECOND);
    }

    static Answer post(Link link, String route, String body, String deviceState, long limitMillis) throws IOException {
        HttpURLConnection http = open(link, route);
        http.setRequestMethod("POST");
        http.setRequestProperty("Content-Type", "application/json");
        http.setRequestProperty("Privsdk-State", deviceState);
        http.setDoOutput(true);
        return within(limitMillis, http, () -> {
            try (OutputStream output = http.getOutputStream()) {
                output.write(body.getBytes(StandardCharsets.UTF_8));
            }
            return receive(http, MAX_BYTES);
        });
    }

    /** Returns an answer of status 200, or else throws one line for the participant. */
    static Answer download(Link link, String route, int maxBytes) {
        Answer answer;
        try {
            HttpURLConnection http = open(link, route);
            long limitMillis = TIMEOUT_MILLIS + maxBytes / SLOWEST_BYTES_PER_MILLISECOND;
            answer = within(limitMillis, http, () -> receive(http, maxBytes));
        } catch (IOException error) {
            throw noAnswer(link, error);
        }
        if (answer.status != 200) {
            throw answer.refusal(link);
        }
        if (answer.content.length > maxBytes) {
            throw new PrivsdkException(
                    link.server() + ": " + route + " is larger than " + maxBytes + " bytes; tell the study");
        }
        return answer;
    }

    /** For a participant whom this device does not hold. It throws one line unless they are now withdrawn. */
    static void withdraw(Link link) {
        try {
            Answer answer = post(link, "withdrawal", "", DeviceState.ACTIVE.text());
            if (answer.status != 204 && !answer.says(410, "withdrawn")) {
                throw answer.refusal(link);
            }
        } catch (IOException error) {
            throw noAnswer(link, error);
        }
    }

    private static PrivsdkException noAnswer(Link link, IOException error) {
        return new PrivsdkException(link.server() + ": no answer (" + error + "); check the connection, and try again");
    }

    private PrivsdkException refusal(Link link) {
        String problem = says(401, "invalid_token") ? tokenProblem() : describe() + "; try again later, or tell the study";
        return says(410, "withdrawn") ? new Withdrawn(link) : new PrivsdkException(link.server() + ": " + problem);
    }

    /** Asking for another link would cancel one that is on its way. */
    String tokenProblem() {
        return new JsonPrimitive(true).equals(fields().get("replaced"))
                ? "this link has been replaced; look for a newer link from the study"
                : "this link is revoked or unknown; ask the study for a new link";
    }

    private static HttpURLConnection open(Link link, String route) throws IOException {
        URL url = URI.create(link.server() + "/v1/" + route).toURL();
        // Plain HTTP would show the token to a proxy.
        HttpURLConnection http =
                (HttpURLConnection) (link.isLoopback ? url.openConnection(Proxy.NO_PROXY) : url.openConnection());
        http.setInstanceFollowRedirects(false);
        // A cache, the app's own or one on the way, may ignore the token, and give one participant another's answer.
        http.setUseCaches(false);
        http.setRequestProperty("Cache-Control", "no-cache, no-store");
        http.setConnectTimeout(TIMEOUT_MILLIS);
        http.setReadTimeout(TIMEOUT_MILLIS);
        http.setRequestProperty("Authorization", "Bearer " + link.token);
        // Android's own names the phone's make and build.
        http.setRequestProperty("User-Agent", "privsdk");
        return http;
    }

    /** A connection's own timeout starts anew with every byte, so the limit on the whole needs a second thread. */
    private static Answer within(long limitMillis, HttpURLConnection http, Callable<Answer> exchange)
            throws IOException {
        FutureTask<Answer> request = new FutureTask<>(() -> {
            try {
                return exchange.call();
            } finally {
                http.disconnect();
            }
        });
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

    /** It stops reading just past {@code maxBytes}. */
    private static Answer receive(HttpURLConnection http, int maxBytes) throws IOException {
        int status = http.getResponseCode();
        ByteArrayOutputStream content = new ByteArrayOutputStream();
        byte[] block = new byte[8192];
        try (InputStream input = status >= 400 ? http.getErrorStream() : http.getInputStream()) {
            for (int count; input != null && content.size() <= maxBytes && (count = input.read(block)) > 0; ) {
                if (Thread.interrupted()) {
                    throw new InterruptedIOException();
                }
                content.write(block, 0, count);
            }
        }
        return new Answer(status, content.toByteArray(), http.getHeaderField("Retry-After"), http.getHeaderField("Date"));
    }

    /** Empty if the answer is not a JSON object. */
    JsonObject fields() {
        try {
            return Json.parse(new String(content, StandardCharsets.UTF_8));
        } catch (IllegalArgumentException notJson) {
            return new JsonObject();
        }
    }

    boolean acknowledges(int sent) {
        try {
            return status == 200 && Json.whole(fields(), "stored") + Json.whole(fields(), "duplicates") == sent;
        } catch (IllegalArgumentException notTheStudy) {
            return false;
        }
    }

    boolean says(int expected, String error) {
        return status == expected && oneLine(fields().get("error")).equals(error);
    }

    /** A proxy's errors name no code. */
    boolean isTheServers() {
        return Json.has(fields(), "error");
    }

    /** Returns the cause for each refused record, by its place in the batch. */
    Map<Integer, String> rejections(int sent) {
        Map<Integer, String> causes = new HashMap<>();
        if (status == 413 && sent == 1) {
            causes.put(0, "too large for the server");
        } else if (status == 422) {
            try {
                for (JsonElement element : Json.array(fields(), "rejected")) {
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
        return "status " + status + (Json.has(fields(), "message") ? ", " + oneLine(fields().get("message")) : "");
    }

    private static Long httpDate(String header) {
        try {
            return ZonedDateTime.parse(header == null ? "" : header, DateTimeFormatter.RFC_1123_DATE_TIME)
                    .toEpochSecond();
        } catch (DateTimeParseException none) {
            return null;
        }
    }

    private static String oneLine(JsonElement message) {
        String text = message != null && message.isJsonPrimitive() ? message.getAsString() : "no cause given";
        return text.substring(0, Math.min(200, text.length())).replaceAll("[\\s\\p{Cc}]+", " ");
    }
}
