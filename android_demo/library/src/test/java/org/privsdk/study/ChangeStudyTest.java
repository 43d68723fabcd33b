package org.privsdk.study;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNotEquals;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;
import static org.privsdk.study.Examples.DAY;

import com.google.gson.Gson;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Clock;
import java.time.Instant;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.After;
import org.junit.Before;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import org.privsdk.MeasureStream;
import org.privsdk.Measures;
import org.privsdk.PrivsdkException;
import org.privsdk.Reason;
import org.privsdk.Samples;
import org.privsdk.Session;
import org.privsdk.SpeakerModel;
import org.privsdk.TaskKind;

/** A device in a study that follows change, and its formats against the fixtures that Python reads too. */
public class ChangeStudyTest {
    private static final Measures MEASURES = Samples.measures();
    private static final Session USUAL = MEASURES.measure(Samples.HELLO.floats(), Samples.HELLO.rate, TaskKind.READING);
    /** The same samples, played a fifth slower and lower. */
    private static final Session SLOW =
            MEASURES.measure(Samples.HELLO.floats(), Samples.HELLO.rate * 4 / 5, TaskKind.READING);

    private static final String NOISE = "&epsilon=100&period=86400&budget=9000&clip=10";

    @Rule
    public final TemporaryFolder folder = new TemporaryFolder();

    private final Examples.Time time = new Examples.Time();
    private final JsonObject description = fixture("descriptions").get(0).getAsJsonObject("description");
    private MockServer server;

    @Before
    public void start() throws IOException {
        server = new MockServer(() -> time.now);
        description.addProperty("baseline_sessions", 3);
    }

    @After
    public void stop() throws IOException {
        server.close();
    }

    private static List<JsonObject> fixture(String name) {
        return Examples.lines("../change/" + name + ".jsonl");
    }

    private Device restart() {
        return Device.forChange(folder.getRoot().toPath(), MEASURES, time);
    }

    private Link link(String level, String extra) {
        return Link.parse(fixture("links").get(0).get("link").getAsString()
                .replace("https://study.example.org", "http://127.0.0.1:" + server.port())
                .replaceAll("model=.*&level=change", "model=" + MEASURES.id() + "&hash=" + MEASURES.hash() + "&level=" + level)
                + extra);
    }

    private void joinAndFill(String level, String extra) {
        restart().enrol(link(level, extra), new Description(description));
        for (int session = 0; session < 3; session++) {
            Instant began = time.instant().minusSeconds((2 - session) * DAY);
            restart().addSession(USUAL, "reading", began, began);
        }
    }

    private List<JsonObject> queued() throws IOException {
        return Examples.queued(folder.getRoot().toPath()).stream().map(Json::parse).collect(Collectors.toList());
    }

    private List<String> due() {
        return restart().dueTasks().stream().map(Task::name).collect(Collectors.toList());
    }

    private static void assertJudged(JsonObject line, Runnable read) {
        boolean isRead = true;
        try {
            read.run();
        } catch (PrivsdkException | IllegalArgumentException refused) {
            isRead = false;
        }
        assertEquals(line.get("why").getAsString(), line.get("valid").getAsBoolean(), isRead);
    }

    @Test
    public void listeningWaitsForTheVoiceLeavesOthersOutAndForgetsItAtWithdrawal() throws IOException {
        SpeakerModel model = Samples.speakerModel();
        description.addProperty("listening", true);
        restart().enrol(link("change", ""), new Description(description));
        List<float[]> mine = Samples.talk("one").embeddings(model);
        assertFalse(restart().voice().learn(model, Samples.talk("two").embeddings(model)));
        assertTrue(restart().voice().learn(model, mine.subList(0, 80)));
        assertThrows(PrivsdkException.class, () -> restart().voice().forListening(model));
        assertTrue(restart().voice().learn(model, mine.subList(80, mine.size())));

        float[] dinner = Samples.talk("dinner").floats();
        Session unchecked = MEASURES.measure(dinner, 16_000, TaskKind.SPEECH);
        assertThrows(PrivsdkException.class, () -> restart().addSession(unchecked, null));
        MeasureStream stream = MEASURES.stream(16_000, TaskKind.SPEECH, restart().voice().forListening(model));
        stream.push(dinner);
        restart().addSession(stream.flush(), null);
        assertEquals(1, queued().size());
        assertEquals(40, queued().get(0).get("others_percent").getAsInt());

        Path stored = folder.getRoot().toPath().resolve("state.json");
        assertTrue(Samples.text(stored).contains("voiceprint"));
        restart().withdraw();
        assertFalse(Samples.text(stored).contains("voiceprint"));
    }

    @Test
    public void theSharedFixturesAreJudgedAsPythonJudgesThem() {
        for (String set : new String[] {"../change/", "../records-3/"}) {
            Examples.lines(set + "links.jsonl").forEach(line -> assertJudged(line, () -> Link.parse(Json.text(line, "link"))));
            Examples.lines(set + "descriptions.jsonl")
                    .forEach(line -> assertJudged(line, () -> new Description(line.getAsJsonObject("description"))));
        }
    }

    @Test
    public void onlyProgressLeavesUntilTheBaselineIsFullAndThenOnlyTheChange() throws IOException {
        joinAndFill("change", "");
        restart().addSession(USUAL.because(Reason.MICROPHONE_BUSY), "reading");
        time.now += DAY;
        restart().addSession(SLOW, "reading");
        List<JsonObject> records = queued();
        assertEquals("{\"filled\":3,\"needed\":3}", records.get(2).get("progress").toString());
        assertEquals("microphone busy", records.get(3).get("reason").getAsString());
        assertEquals(1, records.get(3).get("order").getAsInt());
        JsonObject change = records.get(4);
        assertEquals("2026-01-02 0", change.get("day").getAsString() + " " + change.get("order"));
        assertTrue(change.getAsJsonArray("change").get(MEASURES.names().indexOf("pitch")).getAsDouble() < -1);
        assertEquals(1, records.stream().map(record -> record.get("baseline")).distinct().count());
        assertFalse(records.stream().anyMatch(record -> record.has("measures")));
    }

    @Test
    public void theLevelMeasuresAlsoSendsTheValuesUnderTheLocalDay() throws IOException {
        Clock auckland = Clock.fixed(Instant.parse("2026-01-01T20:00:00Z"), ZoneId.of("Pacific/Auckland"));
        Device device = Device.forChange(folder.getRoot().toPath(), MEASURES, auckland);
        device.enrol(link("measures", ""), new Description(description));
        JsonObject record = Json.parse(device.addSession(USUAL, "reading"));
        assertEquals("2026-01-02", record.get("day").getAsString());
        JsonElement pitch = record.getAsJsonArray("measures").get(MEASURES.names().indexOf("pitch"));
        assertEquals(USUAL.values().get("pitch"), pitch.getAsDouble(), 0.01);
    }

    @Test
    public void aTaskIsDueUntilItHasAUsableSessionOfItsOwnKind() {
        assertThrows(PrivsdkException.class, () -> restart().enrol(link("change", "")));
        restart().enrol(link("change", ""), new Description(description));
        restart().addSession(USUAL.because(Reason.PAUSED), "reading");
        assertThrows(PrivsdkException.class, () -> restart().addSession(USUAL, "Vokal"));
        assertThrows(PrivsdkException.class, () -> restart().addSession(USUAL, null));
        assertEquals(Arrays.asList("reading", "Vokal"), due());
        restart().addSession(USUAL, "reading");
        assertEquals(Arrays.asList("Vokal"), due());
        time.now += DAY;
        assertEquals(Arrays.asList("reading", "Vokal"), due());
    }

    @Test
    public void withNoiseEveryPeriodLooksAlikeAndHoldsItsMeanChange() throws IOException {
        joinAndFill("change", NOISE);
        time.now += DAY;
        assertNull(restart().addSession(SLOW, "reading"));
        double[] change = new Store(folder.getRoot().toPath()).transact(state -> state.buffers).get(0).total;
        time.now += DAY;
        Instant now = time.instant();
        restart().addSession(SLOW, "reading", now, now.plusSeconds(DAY));
        time.now += DAY;
        assertEquals(3, restart().sync().sent());
        List<JsonElement> records = server.batches.get(0).asList();
        String varying = "\"(id|period_start)\":[^,}]*|\\[.*]";
        assertEquals(1, records.stream().map(record -> record.toString().replaceAll(varying, "")).distinct().count());
        // A clipped change has 1024 units in all. Along its own direction, the noise deviates by only 29.
        double length = Math.sqrt(Arrays.stream(change).map(value -> value * value).sum());
        double expected = 1024 * length / Arrays.stream(change).map(Math::abs).sum();
        for (int day = 0; day < 3; day++) {
            int[] units = new Gson().fromJson(records.get(day).getAsJsonObject().get("units"), int[].class);
            double along = IntStream.range(0, units.length).mapToDouble(i -> units[i] * change[i]).sum() / length;
            assertEquals(day == 1 ? expected : 0, along, expected / 2);
        }
    }

    @Test
    public void withNoiseARedoTakesThePlaceOfThatTasksSessionsOfTheDay() throws IOException {
        joinAndFill("change", NOISE);
        time.now += DAY;
        restart().addSession(SLOW, "reading");
        restart().addSession(SLOW, "reading");
        restart().redoSession(USUAL, "reading", time.instant(), time.instant());
        List<PeriodBuffer> sums = new Store(folder.getRoot().toPath()).transact(state -> state.buffers);
        int pitch = MEASURES.names().indexOf("pitch");
        assertEquals(1, sums.size());
        assertEquals(0, sums.get(0).total[pitch], 1e-3);
        assertEquals(1, sums.get(0).total[MEASURES.names().size() + pitch], 0);
    }

    @Test
    public void theStudyLearnsWhetherItsFormWasShownAndTheFormOutlastsADeclinedNewOne() {
        List<String> posts = new ArrayList<>();
        server.answers = (route, token, body) -> {
            posts.add(route + " " + body);
            return route.equals("study") ? "200 " + description : "204";
        };
        description.add("consent", Json.parse("{\"version\":\"" + link("change", "").consentVersion() + "\",\"text\":\"We ask.\"}"));
        restart().enrol(link("change", ""), new Description(description));
        restart().enrolHavingShown(link("change", ""), new Description(description));
        assertEquals("false, true", posts.stream()
                .map(post -> Json.parse(post.substring("consent ".length())).get("with_text").toString())
                .collect(Collectors.joining(", ")));

        description.add("consent", Json.parse("{\"version\":\"new\",\"text\":\"We ask more.\"}"));
        restart().stop(Link.parse(link("change", "").text.replace("token=Zk3", "token=New") + "&consent=new"));
        restart().sync();
        assertTrue(restart().refresh());
        assertEquals(Stop.TOLD, restart().status().stop());
        assertEquals("We ask. " + time.instant(), restart().consent().text() + " " + restart().consent().agreedAt());
    }

    @Test
    public void aFolderOfVersionFiveOpensWithItsAgreementStillToBeTold() throws IOException {
        Examples.copy(Samples.REPOSITORY.resolve("tests/android/fixtures/version-5"), folder.getRoot().toPath());
        assertEquals("We ask.", restart().consent().text());
        assertTrue(new Store(folder.getRoot().toPath()).transact(state -> state.owesConsent));
        assertEquals(1, restart().baselineFilled(restart().description().tasks().get(0)));
        assertTrue(queued().get(1).get("redo").getAsBoolean());
    }

    @Test
    public void aRenewalKeepsTheBaselineAndAWithdrawalDeletesIt() throws IOException {
        joinAndFill("change", "");
        server.files.put("study", description.toString().getBytes(StandardCharsets.UTF_8));
        restart().enrol(Link.parse(link("change", "").text.replace("token=Zk3", "token=New")));
        JsonObject before = Json.parse(restart().addSession(USUAL, "reading"));
        assertTrue(before.has("change"));
        restart().withdraw();
        assertFalse(Disk.read(folder.getRoot().toPath().resolve("state.json")).contains("rows"));
        restart().leave();
        joinAndFill("change", "");
        assertNotEquals(before.get("baseline"), queued().get(0).get("baseline"));
    }

    @Test
    public void anUploadRefreshesThePromptsAndAClosedStudyTakesNothing() {
        joinAndFill("change", "");
        description.getAsJsonArray("tasks").remove(1);
        server.files.put("study", description.toString().getBytes(StandardCharsets.UTF_8));
        restart().sync(DeviceState.NO_PERMISSION);
        assertEquals("no permission", server.state);
        assertEquals(1, restart().description().tasks().size());

        restart().addSession(USUAL, "reading");
        server.files.clear();
        server.script.add("403 {\"error\":\"closed\"}");
        assertEquals(Sync.Outcome.REFUSED, restart().sync().outcome());
        assertEquals(1, restart().status().queued());
        assertThrows(PrivsdkException.class, () -> restart().addSession(USUAL, "reading"));
    }

    @Test
    public void aFolderOfVersionThreeOpensWithItsBaseline() throws IOException {
        Path fixture = Samples.REPOSITORY.resolve("tests/android/fixtures/version-3");
        Examples.copy(fixture, folder.getRoot().toPath());
        assertEquals(3, queued().size());
        assertEquals(Arrays.asList("Vokal"), due());
        restart().setMaxQueueBytes(1000);
        JsonObject diary = Json.parse(Disk.read(folder.getRoot().toPath().resolve("state.json"))).getAsJsonObject("diary");
        assertEquals("{\"reading\":[\"2026-01-01\"]}", diary.remove("baseline_days").toString());
        diary.add("description", restart().description().fields);
        assertEquals(Json.parse(Disk.read(fixture.resolve("state.json"))).get("diary"), diary);
    }

    @Test
    public void theVoiceOfVersionThreeIsKept() throws IOException {
        Path file = folder.getRoot().toPath().resolve("state.json");
        JsonObject state = Json.parse(Disk.read(Samples.REPOSITORY.resolve("tests/android/fixtures/version-3/state.json")));
        JsonObject voice = Json.parse("{\"embeddings\":[[0.5]]}");
        state.getAsJsonObject("diary").add("voice", voice);
        Disk.write(file, state.toString());
        restart().setMaxQueueBytes(1000);
        assertEquals(voice, Json.parse(Disk.read(file)).get("voice"));
    }

    @Test
    public void aFolderOfVersionFourOpensWithItsLastDayAndWhatListeningHadSaved() throws IOException {
        Examples.copy(Samples.REPOSITORY.resolve("tests/android/fixtures/version-4"), folder.getRoot().toPath());
        assertNull(restart().addSession(USUAL.because(Reason.PAUSED), "reading"));
        assertTrue(restart().addSession(USUAL, "reading").contains("\"filled\":1"));
        time.now += 31 * DAY;
        assertThrows(PrivsdkException.class, restart()::check);
        assertTrue(restart().status().isFinished());
        assertEquals("null, paused, null, null",
                queued().stream().map(record -> ("" + record.get("reason")).replace("\"", "")).collect(Collectors.joining(", ")));
        assertFalse(queued().get(3).has("task"));
    }

    @Test
    public void aDraftHoldsAllButTheLastSecondsAndCountsOnce() throws IOException {
        restart().enrol(link("measures", ""), new Description(description));
        MeasureStream stream = MEASURES.stream(Samples.HELLO.rate, TaskKind.SPEECH);
        double seconds = 0;
        for (; seconds < 45; seconds += (double) Samples.HELLO.pcm.length / Samples.HELLO.rate) {
            stream.push(Samples.HELLO.floats());
        }
        Session soFar = stream.soFar();
        Draft draft = restart().beginListening(time.instant(), time.instant().plusSeconds(60));
        assertTrue(draft.save(soFar, time.instant()));
        time.now += 60;
        restart().check();
        Session whole = stream.flush();
        assertTrue(soFar.secondsSpeech() > whole.secondsSpeech() * (seconds - 20) / seconds);
        assertNull(draft.end(whole, time.instant()));
        assertEquals(1, queued().size());
        JsonElement pitch = queued().get(0).getAsJsonArray("measures").get(MEASURES.names().indexOf("pitch"));
        assertEquals(soFar.values().get("pitch"), pitch.getAsDouble(), 0.01);
    }
}
