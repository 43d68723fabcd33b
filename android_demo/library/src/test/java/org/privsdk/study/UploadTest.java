package org.privsdk.study;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;
import static org.privsdk.study.Examples.speak;

import com.google.gson.JsonArray;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.junit.After;
import org.junit.Before;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import org.privsdk.study.Sync.Outcome;

public class UploadTest {
    @Rule
    public final TemporaryFolder folder = new TemporaryFolder();

    private final Examples.Time time = new Examples.Time();
    private MockServer server;
    private List<String> script;
    private List<JsonArray> batches;
    private Device device;

    @Before
    public void start() throws IOException {
        server = new MockServer(() -> time.now);
        script = server.script;
        batches = server.batches;
        device = new Device(folder.getRoot().toPath(), Examples.CARD, time);
        device.enrol(MockServer.link(Examples.NOISY_LINK, server.port()));
        speak(device, null, 10, time.now);
        time.now += 4 * Examples.DAY;
    }

    @After
    public void stop() throws IOException {
        server.close();
    }

    @Test
    public void aProxysRefusalIsTriedAgainWithinTheHour() {
        script.add("403 <html>");
        assertEquals(3600, device.sync().next().getSeconds());
        assertEquals(4, device.sync().sent());
    }

    @Test
    public void anAnswerThatDripsIsGivenUp() throws IOException {
        for (String start : new String[] {"HTTP/1.1 200 OK\r\nSlow: ", "HTTP/1.1 200 OK\r\n\r\n"}) {
            try (ServerSocket slow = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
                Thread drip = new Thread(() -> {
                    try (Socket socket = slow.accept()) {
                        socket.getOutputStream().write(start.getBytes(StandardCharsets.UTF_8));
                        while (!slow.isClosed()) {
                            socket.getOutputStream().write('x');
                            Thread.sleep(20);
                        }
                    } catch (IOException | InterruptedException hungUp) {
                        return;
                    }
                });
                drip.start();
                Link link = MockServer.link(Examples.PLAIN_LINK, slow.getLocalPort());
                assertThrows(SocketTimeoutException.class, () -> HttpTransport.send(new Request("POST", link, "records", "", 1000), 300));
            }
        }
    }

    @Test
    public void anInterruptEndsAnUploadAtAnyPointAndLosesNothing() throws Exception {
        Thread.currentThread().interrupt();
        assertEquals(Outcome.RETRY, device.sync().outcome());
        assertTrue(Thread.interrupted() && batches.isEmpty());

        CountDownLatch hasStopped = new CountDownLatch(1);
        server.onBatch = () -> {
            script.add("200 lost");
            return hasStopped.await(1, TimeUnit.MINUTES);
        };
        FutureTask<Sync> upload = new FutureTask<>(device::sync);
        Thread thread = new Thread(upload);
        thread.start();
        while (script.isEmpty() && !upload.isDone()) {
            Thread.sleep(5);
        }
        thread.interrupt();
        assertEquals("The upload was stopped; nothing is lost.", upload.get().message());
        server.onBatch = () -> null;
        hasStopped.countDown();
        assertEquals(4, device.sync().sent());
        assertEquals(batches.get(0), batches.get(1));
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
