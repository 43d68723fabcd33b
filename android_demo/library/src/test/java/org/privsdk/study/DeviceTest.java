package org.privsdk.study;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;
import static org.privsdk.study.Examples.CARD;
import static org.privsdk.study.Examples.DAY;
import static org.privsdk.study.Examples.NOISY_LINK;
import static org.privsdk.study.Examples.PLAIN_LINK;
import static org.privsdk.study.Examples.queued;
import static org.privsdk.study.Examples.speak;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import org.privsdk.PrivsdkException;

public class DeviceTest {
    @Rule
    public final TemporaryFolder temporary = new TemporaryFolder();

    private final Examples.Time time = new Examples.Time();

    private Path folder() {
        return temporary.getRoot().toPath();
    }

    private Device restart() {
        return new Device(folder(), CARD, time).through(request -> request.headers().get("Authorization").contains("_new")
                ? answer(200, Examples.lines("../change/descriptions.jsonl").get(0).get("description").toString())
                : answer(401, "{\"error\":\"invalid_token\",\"replaced\":true}"));
    }

    private static Response answer(int status, String body) {
        return new Response(status, name -> null, body.getBytes(StandardCharsets.UTF_8));
    }

    @Test
    public void aSessionSurvivesARestartAndBecomesOneRecord() throws IOException {
        restart().enrol(Link.parse(PLAIN_LINK));
        speak(restart(), "read", 6, time.now);
        speak(restart(), "read", 6, time.now);
        assertEquals(1, restart().flush());
        assertEquals(10, Examples.rows(queued(folder()).get(0)).length);
    }

    @Test
    public void everyPeriodGivesOneRecordSilentOrNotAndOnlyOnceItHasEnded() throws IOException {
        restart().enrol(Link.parse(NOISY_LINK));
        speak(restart(), "read", 500, time.now);
        assertEquals(0, restart().flush());
        time.now += 2 * DAY;
        assertEquals(2, restart().flush());
        List<String> records = queued(folder());
        String varying = "\"(id|data|period_start)\":[^,}]*";
        assertEquals(records.get(0).replaceAll(varying, ""), records.get(1).replaceAll(varying, ""));
        assertEquals(records.get(0).length(), records.get(1).length());
        assertEquals(1, restart().status().spent(), 0);
    }

    @Test
    public void theBudgetOutlivesRestartsAndEnrolments() {
        restart().enrol(Link.parse(NOISY_LINK));
        time.now += 100 * DAY;
        assertEquals(30, restart().flush());
        restart().leave();
        Link richer = Link.parse(NOISY_LINK.replace("budget=15", "budget=99").replace("5f5f", "6e6e"));
        assertEquals(0, restart().preview(richer).records());
        restart().enrol(richer);
        assertThrows(BudgetSpentException.class, () -> speak(restart(), null, 10, time.now));
        time.now += DAY;
        assertEquals(0, restart().flush());
    }

    @Test
    public void aClockSetBackReleasesNoPeriodTwice() {
        restart().enrol(Link.parse(NOISY_LINK));
        time.now += DAY;
        assertEquals(1, restart().flush());
        time.now -= DAY;
        speak(restart(), null, 10, time.now);
        time.now += DAY;
        assertEquals(0, restart().flush());
    }

    @Test
    public void aDebitAndItsRecordStandOrFallTogether() throws IOException {
        restart().enrol(Link.parse(NOISY_LINK));
        time.now += DAY;
        // The commit succeeds, and moving the record into the queue fails.
        Path obstacle = Files.createDirectories(folder().resolve("queue/000000000000.json/full"));
        assertThrows(PrivsdkException.class, () -> restart().flush());
        Files.delete(obstacle);
        Files.delete(obstacle.getParent());
        assertEquals(0.5, restart().status().spent(), 0);
        assertEquals(1, queued(folder()).size());
    }

    @Test
    public void aDamagedLedgerIsNeverReplaced() throws IOException {
        restart().enrol(Link.parse(NOISY_LINK));
        Files.write(folder().resolve("state.json"), new byte[] {'{'});
        assertThrows(PrivsdkException.class, () -> restart().enrol(Link.parse(NOISY_LINK)));
        assertEquals(1, Files.size(folder().resolve("state.json")));
    }

    @Test
    public void aFullQueueSaysSoAndLosesNothing() {
        Device device = restart();
        device.enrol(Link.parse(PLAIN_LINK));
        device.setMaxQueueBytes(2 * Queue.BLOCK_BYTES);
        for (int record = 0; record < 2; record++) {
            assertFalse(device.status().isFull());
            speak(device, null, 10, time.now);
            device.flush();
        }
        assertThrows(QueueFullException.class, () -> speak(device, null, 10, time.now));
        assertTrue(device.status().isFull());
        assertEquals(2, device.status().queued());
    }

    @Test
    public void aRecordingAcrossMidnightIsSplit() throws IOException {
        restart().enrol(Link.parse(PLAIN_LINK.replace("unordered", "ordered")));
        time.now = Examples.START + DAY + 15;
        speak(restart(), null, 100, time.now - 19);
        assertEquals(2, restart().flush());
        List<String> records = queued(folder());
        assertTrue(records.get(0).contains("\"period_start\":" + Examples.START));
        // Those that end by 3 s, and those that start from 5 s.
        assertEquals(15, Examples.rows(records.get(0)).length);
        assertEquals(73, Examples.rows(records.get(1)).length);
    }

    @Test
    public void withNoiseARecordingAcrossMidnightCountsForItsFirstDayAlone() throws IOException {
        restart().enrol(Link.parse(Examples.SLIGHT_NOISE_LINK));
        time.now = Examples.START + DAY + 15;
        speak(restart(), null, 100, time.now - 19);
        time.now += DAY;
        assertEquals(2, restart().flush());
        assertTrue(Examples.holdsSpeech(queued(folder()).get(0)));
        assertFalse(Examples.holdsSpeech(queued(folder()).get(1)));
    }

    @Test
    public void nobodyEnrolsDuringAWithdrawalButANewTokenCanFinishIt() {
        restart().enrol(Link.parse(PLAIN_LINK));
        restart().withdraw();
        Link renewed = Link.parse(PLAIN_LINK.replace("_abc", "_new"));
        assertThrows(PrivsdkException.class, () -> restart().enrol(renewed));
        assertThrows(PrivsdkException.class, () -> restart().enrol(Link.parse(PLAIN_LINK.replace("5f5f", "6e6e"))));
        assertTrue(restart().status().isWithdrawing());
        assertEquals(renewed.token, restart().link().token);
    }

    @Test
    public void anOldLinkDoesNotReplaceANewerOne() {
        Link old = Link.parse(PLAIN_LINK);
        Link renewed = Link.parse(PLAIN_LINK.replace("_abc", "_new"));
        restart().enrol(old);
        restart().enrol(renewed);
        assertTrue(assertThrows(PrivsdkException.class, () -> restart().enrol(old)).getMessage().contains("newer link"));
        assertEquals(renewed.token, restart().link().token);
        restart().withdraw(old);
        restart().sync();
        assertEquals(renewed.token, restart().link().token);
    }

    @Test
    public void aDamagedFileIsSetAsideAndTheRestOfTheQueueGoesOn() throws IOException {
        restart().enrol(Link.parse(NOISY_LINK));
        time.now += 2 * DAY;
        assertEquals(2, restart().flush());
        Files.write(folder().resolve("queue/000000000000.json"), new byte[] {'{', 0});
        assertEquals(1, queued(folder()).size());
        assertEquals("the record is damaged (it is not JSON)", String.join("", restart().status().rejections()));
    }

    @Test
    public void anotherModelIsRefused() {
        assertThrows(PrivsdkException.class, () -> restart().enrol(Link.parse(PLAIN_LINK.replace("hash=e", "hash=0"))));
    }

    @Test
    public void aFolderOfVersionOneOpens() throws IOException {
        Examples.copy(Examples.FIXTURES.resolve("java"), folder());
        Status status = restart().status();
        assertEquals(2, status.queued());
        assertEquals("refused", String.join("", status.rejections()));
        assertEquals(100, status.spent(), 0);
        time.now += 2 * DAY;
        assertEquals(1, restart().flush());
        // The open period holds speech at half the clipping radius, and the noise is slight.
        assertEquals(Noise.GRID / 2, Examples.rows(queued(folder()).get(2))[0][0], 400);
    }
}
