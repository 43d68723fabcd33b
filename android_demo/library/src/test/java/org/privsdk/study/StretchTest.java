package org.privsdk.study;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;
import static org.privsdk.study.Examples.CARD;
import static org.privsdk.study.Examples.DAY;
import static org.privsdk.study.Examples.START;

import com.google.gson.JsonObject;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.junit.Before;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import org.privsdk.Features;
import org.privsdk.Samples;

/** A stretch that is never ended is one whose process was killed. */
public class StretchTest {
    private static final String ORDERED = Examples.PLAIN_LINK.replace("unordered", "ordered");
    private static final String POOLED = Examples.PLAIN_LINK.replace("unordered", "pooled");

    @Rule
    public final TemporaryFolder temporary = new TemporaryFolder();

    private final Examples.Time time = new Examples.Time();
    private Path folder;

    @Before
    public void unpack() throws IOException {
        folder = temporary.newFolder().toPath();
        time.now = START + 9 * 3600;
    }

    private Device restart() {
        return new Device(folder, CARD, time);
    }

    private void join(String link) throws IOException {
        unpack();
        restart().enrol(Link.parse(link));
    }

    /** Returns windows at the highest level. */
    private static Features speech(int windows, boolean isNoisy) {
        Features features = Samples.windows(CARD, windows, isNoisy);
        double[][] basis = CARD.sealing().basis();
        for (float[] vector : features.vectors()) {
            for (int column = 0; column < vector.length; column++) {
                vector[column] = (float) (basis[0][column] + basis[1][column]);
            }
        }
        return features;
    }

    private Stretch saved(int windows, boolean isNoisy) {
        Stretch stretch = restart().beginStretch(time.instant());
        assertTrue(stretch.save(speech(windows, isNoisy)));
        return stretch;
    }

    private List<String> nextDay() throws IOException {
        time.now += DAY;
        restart().flush();
        return Examples.queued(folder);
    }

    private int windowsByNextDay() throws IOException {
        return nextDay().stream().mapToInt(record -> Examples.rows(record).length).sum();
    }

    private JsonObject stored() throws IOException {
        return Json.parse(Disk.read(folder.resolve("state.json")));
    }

    @Test
    public void theLastSaveIsSentAsARecordingThatEndedThere() throws IOException {
        for (String link : new String[] {ORDERED, Examples.PLAIN_LINK, POOLED}) {
            for (boolean isNoisy : new boolean[] {false, true}) {
                join(link);
                restart().add(speech(50, isNoisy), null, time.instant());
                String whole = nextDay().toString().replaceAll("\"id\":\"\\w+\"", "");
                join(link);
                saved(25, !isNoisy).save(speech(50, isNoisy));
                assertEquals(whole, nextDay().toString().replaceAll("\"id\":\"\\w+\"", ""));
                assertEquals(!isNoisy, whole.contains("vectors"));
            }
        }
    }

    @Test
    public void noFlushSendsTheStartOfAStreamThatProvesNoisy() throws IOException {
        join(ORDERED);
        Stretch stretch = saved(25, false);
        assertEquals(0, restart().flush());
        assertTrue(stretch.end(speech(50, true)));
        assertEquals(0, windowsByNextDay());
    }

    @Test
    public void theNextStretchAddsItAfterALongGap() throws IOException {
        join(ORDERED);
        restart().add(speech(2, false), null, time.instant());
        saved(3, false);
        saved(25, true);
        assertEquals(1, restart().flush());
        String gaps = Json.text(Json.parse(Examples.queued(folder).get(0)), "gaps");
        assertArrayEquals(new byte[] {0, 0, (byte) 255, 0, 0}, Matrix.decode(gaps, 5));
    }

    @Test
    public void whateverComesBetweenEachStretchCountsOnceByItsLastVerdict() throws IOException {
        Random random = new Random(1);
        join(ORDERED);
        Stretch[] stretches = new Stretch[8];
        int[] heard = new int[stretches.length];
        int[] kept = new int[stretches.length];
        int refused = 0;
        for (int step = 0; step < 80; step++) {
            int index = Math.min(step / 10 + random.nextInt(5) / 4, stretches.length - 1);
            stretches[index] = stretches[index] == null ? restart().beginStretch(time.instant()) : stretches[index];
            boolean isNoisy = random.nextInt(4) == 0;
            Features soFar = speech(heard[index] += 1 + random.nextInt(9), isNoisy);
            if (random.nextInt(6) == 0 ? stretches[index].end(soFar) : stretches[index].save(soFar)) {
                kept[index] = isNoisy ? 0 : heard[index];
            } else {
                refused++;
            }
            if (random.nextInt(4) == 0) {
                time.now += random.nextInt(4) == 0 ? DAY : 0;
                restart().flush();
            }
        }
        int total = Arrays.stream(kept).sum();
        assertTrue(refused > 0 && total > 0);
        assertEquals(total, windowsByNextDay());
    }

    @Test
    public void withNoiseItJoinsItsOwnPeriodAndCostsNothingMore() throws IOException {
        join(Examples.SLIGHT_NOISE_LINK);
        Stretch stretch = saved(25, false);
        assertEquals(0, restart().status().spent(), 0);
        nextDay();
        assertFalse(stretch.end(speech(50, false)));
        List<String> records = nextDay();
        assertTrue(Examples.holdsSpeech(records.get(0)) && !Examples.holdsSpeech(records.get(1)));
        assertEquals(2, records.size());
        assertEquals(200, restart().status().spent(), 0);
    }

    @Test
    public void nothingHeardAfterItsPeriodIsSavedInIt() throws IOException {
        join(ORDERED);
        time.now = START + DAY - 4;
        saved(100, false);
        // Those that end by 3 s.
        assertEquals(15, windowsByNextDay());
    }

    @Test
    public void windowsAreStoredOnlyWhereARecordWouldHoldThem() throws IOException {
        for (String link : new String[] {ORDERED, POOLED, Examples.NOISY_LINK}) {
            join(link);
            Stretch stretch = saved(25, false);
            assertEquals(link.equals(ORDERED), stored().getAsJsonObject("held").has("rows"));
            stretch.save(speech(50, true));
            assertEquals("[0.0,0.0]", stored().getAsJsonObject("held").get("total").toString());
            assertFalse(stored().getAsJsonObject("held").has("rows"));
        }
    }

    @Test
    public void addingNoiseLeavesNoWindowsBehind() throws IOException {
        join(ORDERED);
        saved(25, false);
        restart().setPrivacy(1, 9);
        assertFalse(stored().toString().contains("rows"));
        assertEquals(25, Examples.rows(Examples.queued(folder).get(0)).length);
    }

    @Test
    public void leavingDeletesIt() throws IOException {
        for (Runnable leave : new Runnable[] {() -> restart().withdraw(), () -> restart().stop(), () -> restart().leave()}) {
            join(ORDERED);
            Stretch stretch = saved(25, false);
            leave.run();
            assertFalse(stretch.save(speech(50, false)) || stretch.end(speech(50, false)));
            assertFalse(Json.has(stored(), "held") || stored().toString().contains("total"));
        }
    }

    @Test
    public void aFullQueueRefusesASaveAndKeepsTheOneBefore() throws IOException {
        join(ORDERED);
        restart().setMaxQueueBytes(1300);
        Stretch stretch = saved(25, false);
        assertThrows(QueueFullException.class, () -> stretch.save(speech(500, false)));
        assertEquals(25, windowsByNextDay());
    }

    @Test
    public void withNoiseWhatAClockFiledInTheFutureIsDropped() throws IOException {
        try (MockServer server = new MockServer(() -> START)) {
            restart().enrol(MockServer.link(Examples.SLIGHT_NOISE_LINK, server.port()));
            time.now += 9 * DAY;
            saved(25, false);
            time.now = START;
            assertEquals(Sync.Outcome.DONE, restart().sync().outcome());
            assertFalse(stored().toString().contains("total"));
        }
    }

    @Test
    public void aFolderOfVersionFiveIsUpgradedWhole() throws IOException {
        Examples.copy(Samples.REPOSITORY.resolve("tests/android/fixtures/version-5"), folder);
        JsonObject expected = stored();
        restart().setMaxQueueBytes(1000);
        expected.addProperty("max_bytes", 1000);
        expected.addProperty("format_version", 6);
        expected.add("held", null);
        expected.add("held_by", null);
        assertEquals(expected, stored());
    }

    @Test
    public void aFolderOfVersionSixOpens() throws IOException {
        Examples.copy(Samples.REPOSITORY.resolve("tests/android/fixtures/version-6"), folder);
        // Those of a queued task, of a finished stretch and of a killed one.
        assertEquals(7 + 10 + 25, windowsByNextDay());
    }
}
