package org.privsdk.study;

import com.google.gson.JsonArray;
import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.LongSupplier;

/**
 * On loopback. It accepts every heartbeat, and gives batches the answers in its script and then accepts them too.
 * It speaks HTTP itself, because the JDK's server cannot be given a clock.
 */
public final class MockServer implements Closeable {
    public final List<String> script = new CopyOnWriteArrayList<>();
    public final List<String> appTokens = new CopyOnWriteArrayList<>();
    final List<JsonArray> batches = new CopyOnWriteArrayList<>();
    /** What a GET gives, by its route under /v1. */
    final Map<String, byte[]> files = new ConcurrentHashMap<>();

    volatile Callable<?> onBatch = () -> null;
    /** If set, it answers every request. */
    volatile Answers answers;

    volatile String state;
    /** Whether any request would have taken a cached answer. */
    volatile boolean takesCached;

    private final ServerSocket listener = new ServerSocket(0, 9, InetAddress.getLoopbackAddress());
    private final LongSupplier clock;

    interface Answers {
        /** Returns the status, a space and the body. */
        String to(String route, String token, String body);
    }

    public MockServer(LongSupplier clock) throws IOException {
        this.clock = clock;
        new Thread(() -> {
            while (!listener.isClosed()) {
                try (Socket socket = listener.accept()) {
                    answer(socket);
                } catch (Exception closed) {
                    continue;
                }
            }
        }).start();
    }

    static Link link(String text, int port) {
        return Link.parse(text.replace("https://study.example.org:8443", "http://127.0.0.1:" + port));
    }

    public int port() {
        return listener.getLocalPort();
    }

    @Override
    public void close() throws IOException {
        listener.close();
    }

    private void answer(Socket socket) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(socket.getInputStream(), "UTF-8"));
        String[] request = input.readLine().split(" ");
        String route = request[1].split("/v1/")[1];
        String token = "";
        boolean refusesCached = false;
        int length = 0;
        for (String line; !(line = input.readLine()).isEmpty(); ) {
            length = line.startsWith("Content-Length: ") ? Integer.parseInt(line.substring(16)) : length;
            state = line.startsWith("Privsdk-State: ") ? line.substring(15) : state;
            token = line.startsWith("Authorization: Bearer ") ? line.substring(22) : token;
            if (line.startsWith("App-Token: ")) {
                appTokens.add(line.substring(11));
            }
            refusesCached |= line.startsWith("Cache-Control: no-cache");
        }
        takesCached |= !refusesCached;
        if (request[0].equals("GET") && answers == null) {
            byte[] file = files.get(route);
            String status = "HTTP/1.1 " + (file == null ? 404 : 200) + " Mock\r\nConnection: close\r\n\r\n";
            socket.getOutputStream().write(status.getBytes(StandardCharsets.UTF_8));
            socket.getOutputStream().write(file == null ? new byte[0] : file);
            return;
        }
        StringBuilder body = new StringBuilder();
        while (body.length() < length) {
            body.append((char) input.read());
        }
        String answer = answers == null ? fromScript(body.toString()) : answers.to(route, token, body.toString());
        String date = DateTimeFormatter.RFC_1123_DATE_TIME.format(
                Instant.ofEpochSecond(clock.getAsLong()).atZone(ZoneOffset.UTC));
        String head = "HTTP/1.1 " + answer.substring(0, 3) + " Mock\r\nConnection: close\r\nDate: " + date
                + (answer.startsWith("429") ? "\r\nRetry-After: 500" : "");
        socket.getOutputStream().write((head + "\r\n\r\n" + answer.substring(3)).getBytes(StandardCharsets.UTF_8));
    }

    private String fromScript(String body) throws Exception {
        JsonArray records = JsonParser.parseString(body).getAsJsonObject().getAsJsonArray("records");
        String accepted = "200 {\"duplicates\":0,\"stored\":" + records.size() + "}";
        if (records.isEmpty()) {
            return accepted;
        }
        batches.add(records);
        onBatch.call();
        return script.isEmpty() ? accepted : script.remove(0);
    }
}
