package org.privsdk.study;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertTrue;
import static org.privsdk.study.Examples.DAY;
import static org.privsdk.study.Examples.START;

import com.google.gson.JsonElement;
import java.io.IOException;
import java.nio.file.Path;
import org.junit.After;
import org.junit.Before;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;

/** A study with noise, on a device whose clock is wrong. */
public class ClockTest {
    private static final long YEAR = 365 * DAY;
    private static final String TWO_DAYS = "0 speech, 1 speech, ";

    @Rule
    public final TemporaryFolder temporary = new TemporaryFolder();

    private final Examples.Time time = new Examples.Time();
    private volatile long truth;
    private MockServer server;
    private Path folder;
    private Device device;

    @Before
    public void start() throws IOException {
        server = new MockServer(() -> truth);
    }

    @After
    public void stop() throws IOException {
        server.close();
    }

    private void unpack(long error) throws IOException {
        server.batches.clear();
        truth = START + 9 * 3600;
        time.now = truth + error;
        folder = temporary.newFolder().toPath();
        device = new Device(folder, Examples.CARD, time);
    }

    private void enrol() {
        device.enrol(MockServer.link(Examples.SLIGHT_NOISE_LINK, server.port()));
    }

    private void speak(int days) {
        for (int day = 0; day < days; day++) {
            Examples.speak(device, null, 10, time.now);
            time.now += DAY;
            truth += DAY;
        }
    }

    private String sync() {
        assertEquals(Sync.Outcome.DONE, device.sync().outcome());
        StringBuilder received = new StringBuilder();
        server.batches.forEach(batch -> {
            for (JsonElement record : batch) {
                received.append((record.getAsJsonObject().get("period_start").getAsLong() - START) / DAY);
                received.append(Examples.holdsSpeech(record.toString()) ? " speech, " : " silence, ");
            }
        });
        return received.toString();
    }

    @Test
    public void aClockThatIsAheadSpendsNothingAndLosesNoEarlierSpeech() throws IOException {
        for (long error : new long[] {DAY, 20 * DAY, YEAR, 200 * YEAR}) {
            unpack(0);
            enrol();
            Examples.speak(device, null, 10, time.now);
            time.now += error;
            device.flush();
            assertEquals("", sync());
            device.check();
            assertEquals(0, device.status().spent(), 0);
            assertTrue(device.status().clockWarning().contains("ahead of the study's server"));
            time.now = truth;
            assertNull(device.status().clockWarning());
            time.now = truth += DAY;
            speak(1);
            assertEquals(TWO_DAYS, sync());
            assertEquals(200, device.status().spent(), 0);
        }
    }

    @Test
    public void enrollingWithAWrongClockCostsNothing() throws IOException {
        for (long error : new long[] {-START, -YEAR, -20 * DAY, 20 * DAY, YEAR}) {
            unpack(error);
            enrol();
            if (Math.abs(error) < YEAR) {
                assertTrue(device.sync().message().contains("20 days"));
            }
            time.now = truth;
            speak(2);
            assertEquals(TWO_DAYS, sync());
            assertEquals(200, device.status().spent(), 0);
        }
    }

    @Test
    public void daysCountedIn1970AreTakenBack() throws IOException {
        unpack(-START);
        enrol();
        speak(3);
        assertEquals("", sync());
        assertEquals(0, device.status().spent(), 0);
    }

    @Test
    public void aServerAloneCannotReopenADayOrRefillTheBudget() throws IOException {
        unpack(0);
        enrol();
        speak(2);
        sync();
        truth -= YEAR;
        speak(1);
        assertEquals(TWO_DAYS, sync());
        truth += YEAR;
        speak(1);
        assertEquals(TWO_DAYS + "2 speech, 3 speech, ", sync());
        assertEquals(400, device.status().spent(), 0);
    }

    @Test
    public void aDeviceThatVersionOneLeftInTheFutureRecovers() throws IOException {
        unpack(0);
        String state = Disk.read(Examples.FIXTURES.resolve("java/state.json"));
        Disk.write(folder.resolve("state.json"), state.replace("1767312000", "" + (START + YEAR)));
        device.enrol(MockServer.link(Examples.PLAIN_LINK, server.port()));
        assertTrue(device.status().clockWarning().contains("later date"));
        speak(2);
        assertEquals(TWO_DAYS, sync());
        assertEquals(300, device.status().spent(), 0);
    }

    @Test
    public void aFolderOfVersionTwoOpensWithItsUnsentDebits() throws IOException {
        unpack(0);
        Examples.copy(Examples.FIXTURES.resolveSibling("version-2").resolve("java"), folder);
        enrol();
        assertEquals(2, device.status().queued());
        assertEquals("", sync());
        time.now = truth += DAY;
        assertEquals("0 speech, ", sync());
        assertEquals(100, device.status().spent(), 0);
    }
}
