package org.privsdk.study;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertTrue;
import static org.privsdk.study.Examples.speak;

import com.google.gson.JsonArray;
import com.google.gson.JsonParser;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.After;
import org.junit.Before;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import org.privsdk.study.Sync.Outcome;

/** Against a mock on loopback, which gives the answers in its script and then accepts everything. */
public class UploadTest {
    @Rule
    public final TemporaryFolder folder = new TemporaryFolder();

    private final Examples.Time time = new Examples.Time();
    private final List<String> script = new CopyOnWriteArrayList<>();
    private final List<JsonArray> batches = new CopyOnWriteArrayList<>();
    private HttpServer server;
    private Device device;

    @Before
    public void start() throws IOException {
        server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.createContext("/voice/v1/records", this::answer);
        server.start();
        device = new Device(folder.getRoot().toPath(), Examples.CARD, time);
        String address = "http://127.0.0.1:" + server.getAddress().getPort();
        device.enrol(Link.parse(Examples.NOISY_LINK.replace("https://study.example.org:8443", address)));
        speak(device, null, 10);
        time.now += 4 * Examples.DAY;
    }

    @After
    public void stop() {
        server.stop(0);
    }

    private void answer(HttpExchange exchange) throws IOException {
        JsonArray records = JsonParser.parseReader(new InputStreamReader(exchange.getRequestBody(), "UTF-8"))
                .getAsJsonObject()
                .getAsJsonArray("records");
        batches.add(records);
        String answer = script.isEmpty() ? "200 {\"duplicates\":0,\"stored\":" + records.size() + "}" : script.remove(0);
        if (answer.startsWith("429")) {
            exchange.getResponseHeaders().add("Retry-After", "500");
        }
        exchange.sendResponseHeaders(Integer.parseInt(answer.substring(0, 3)), 0);
        exchange.getResponseBody().write(answer.substring(3).getBytes(StandardCharsets.UTF_8));
        exchange.close();
    }

    @Test
    public void aRetryBacksOffAndResendsTheSameNoise() {
        Collections.addAll(script, "503 busy", "200 <html>Log in</html>", "200 {\"duplicates\":0,\"stored\":3}");
        for (int failures = 0; failures < 3; failures++) {
            Sync sync = device.sync();
            assertEquals(Outcome.RETRY, sync.outcome());
            assertTrue(sync.next().getSeconds() >= 15 << failures && sync.next().getSeconds() <= 30 << failures);
        }
        assertEquals(4, device.sync().sent());
        assertEquals(Collections.nCopies(4, batches.get(0)), batches);
        assertEquals(2, device.status().spent(), 0);
    }

    @Test
    public void retryAfterIsHonoured() {
        script.add("429 {}");
        assertEquals(500, device.sync().next().getSeconds());
        time.now += 499;
        assertEquals(Outcome.RETRY, device.sync().outcome());
        assertEquals(1, batches.size());
        time.now += 1;
        assertEquals(Outcome.DONE, device.sync().outcome());
    }

    @Test
    public void aRejectedRecordDoesNotBlockTheRest() {
        script.add("422 {\"rejected\":[{\"index\":1,\"message\":\"no\"}]}");
        assertEquals(3, device.sync().sent());
        assertEquals(Collections.singletonList("no"), device.status().rejections());
        device.retryRejected();
        assertEquals(1, device.sync().sent());
        assertEquals(batches.get(0).get(1), batches.get(2).get(0));
    }

    @Test
    public void aBatchThatIsTooLargeIsHalved() {
        script.add("413 {}");
        assertEquals(4, device.sync().sent());
        assertEquals(2, batches.get(1).size());
    }

    @Test
    public void aRevokedTokenKeepsTheQueueAndAWithdrawalDeletesIt() {
        Collections.addAll(script, "401 {}", "410 {\"error\":\"withdrawn\"}");
        assertEquals(Outcome.REFUSED, device.sync().outcome());
        assertEquals(4, device.status().queued());
        assertEquals(Outcome.NOT_ENROLLED, device.sync().outcome());
        assertEquals(0, device.status().queued());
        assertNull(device.link());
        assertEquals(2, device.status().spent(), 0);
    }
}
