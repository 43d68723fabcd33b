package org.privsdk.demo;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNotNull;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertTrue;
import static org.privsdk.android.Phone.await;
import static org.privsdk.android.Phone.text;
import static org.robolectric.Shadows.shadowOf;

import android.app.Activity;
import android.app.AlertDialog;
import android.content.Intent;
import android.net.Uri;
import android.os.Looper;
import android.view.View;
import com.example.JoinActivity;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.LocalTime;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.junit.AfterClass;
import org.junit.BeforeClass;
import org.junit.ClassRule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import org.junit.runner.RunWith;
import org.privsdk.Samples;
import org.privsdk.StudyServer;
import org.privsdk.android.Phone;
import org.privsdk.android.Study;
import org.privsdk.study.Description;
import org.privsdk.study.Device;
import org.privsdk.study.Link;
import org.privsdk.study.Stop;
import org.robolectric.Robolectric;
import org.robolectric.RobolectricTestRunner;
import org.robolectric.shadows.ShadowAlertDialog;

/** From the link in a QR code to the export of the real server. */
@RunWith(RobolectricTestRunner.class)
public class JourneyTest {
    @ClassRule
    public static final TemporaryFolder FOLDER = new TemporaryFolder();

    private static final String PROMPT = "Lies vor:\n<b>Die Fähre</b> legt um zwölf ab.";
    private static StudyServer server;

    private final Phone phone = new Phone().permitted();
    private final Study study = phone.study;

    @BeforeClass
    public static void start() throws Exception {
        server = new StudyServer(FOLDER.getRoot().toPath());
    }

    @AfterClass
    public static void stop() {
        server.close();
    }

    /** What the participant's page starts. */
    private static Intent fromThePage(String link) {
        return new Intent(Intent.ACTION_VIEW, Uri.parse("privsdk://join?link=" + Uri.encode(link)))
                .addCategory(Intent.CATEGORY_BROWSABLE);
    }

    private Activity open(String link) {
        Intent intent = fromThePage(link);
        assertEquals(ConsentActivity.class.getName(),
                intent.resolveActivity(phone.app.getPackageManager()).getClassName());
        Activity terms = Robolectric.buildActivity(ConsentActivity.class, intent).setup().get();
        await(() -> !text(terms, R.id.terms).startsWith("Reading"));
        return terms;
    }

    private String stored() {
        return Samples.text(phone.app.getNoBackupFilesDir().toPath().resolve("study/state.json"));
    }

    @Test
    public void aChangeStudyShowsItsPromptsBeginsABaselineAndForgetsItAtWithdrawal() throws Exception {
        Path tasks = Files.write(FOLDER.newFile("tasks.toml").toPath(), Arrays.asList("[[task]]", "kind = 'reading'",
                "name = 'Fähre'", "language = 'de'", "seconds = 8", "prompt = '''" + PROMPT + "'''"));
        StudyServer.Enrolment enrolment =
                server.enrol("--level", "change", "--baseline", "3", "--contact", "The desk", "--tasks", tasks.toString());
        Activity terms = open(enrolment.link);
        assertTrue(text(terms, R.id.terms), text(terms, R.id.terms).contains("Questions: The desk"));
        assertEquals(View.GONE, terms.findViewById(R.id.passive_part).getVisibility());
        assertNull(study.device().link());
        ScreensTest.agree(terms);

        Activity home = ScreensTest.home();
        ScreensTest.start(home, "Fähre");
        phone.deliver();
        phone.awaitStop();
        ScreensTest.task(home, "Fähre ✓");
        assertEquals(PROMPT, study.tasks().get(0).prompt());
        ScreensTest.start(home, "Record again");
        phone.deliver();
        phone.awaitStop();
        assertTrue(text(home, R.id.record), text(home, R.id.record).contains("\"redo\":true"));
        phone.upload();
        assertEquals("Fähre replaced, Fähre baseline", enrolment.export().stream()
                .map(row -> row.get("task") + " " + row.get("status"))
                .collect(Collectors.joining(", ")));

        assertTrue(stored().contains("\"rows\":[["));
        await(study.withdraw());
        assertFalse(stored().contains("rows"));
        phone.upload();
        assertTrue(enrolment.export().isEmpty());
    }

    @Test
    public void theFormIsReadAndAgreedToAndAParticipantCanStopAndLaterDelete() throws Exception {
        Path form = Files.write(FOLDER.newFile("form.txt").toPath(), Arrays.asList("We ask <b>you</b>.", "", "Thank you."));
        StudyServer.Enrolment enrolment = server.enrol("--level", "change", "--days", "90", "--consent-form", form.toString());
        Activity terms = open(enrolment.link + "&endpoints=speech_rate%3Areading");
        assertEquals("We ask <b>you</b>.\n\nThank you.", text(terms, R.id.form).trim());
        for (String words : Arrays.asList("“Read aloud” every day", "Your last day is", "“Speech rate” in “Read aloud”, it also")) {
            assertTrue(text(terms, R.id.terms), text(terms, R.id.terms).contains(words));
        }
        ScreensTest.agree(terms);
        assertNotNull(Description.fetch(Link.parse(enrolment.link)).consent().agreedAt());
        phone.runTask(study.tasks().get(0));
        phone.upload();

        Activity home = ScreensTest.home();
        await(() -> text(home, R.id.withdraw).equals("Leave the study"));
        answer(home, AlertDialog.BUTTON_NEUTRAL);
        await(() -> text(home, R.id.withdraw).equals("Delete what I sent"));
        phone.upload();
        assertEquals(Stop.TOLD, study.device().status().stop());
        assertFalse(study.hasConsent() || stored().contains("rows"));
        assertEquals(1, enrolment.export().size());
        Activity again = Robolectric.buildActivity(ConsentActivity.class).setup().get();
        await(() -> text(again, R.id.form_heading).startsWith("The consent form that you agreed to on"));
        assertEquals(View.GONE, again.findViewById(R.id.agree).getVisibility());

        answer(home, AlertDialog.BUTTON_POSITIVE);
        await(() -> text(home, R.id.study).contains("You have withdrawn"));
        phone.upload();
        assertTrue(enrolment.export().isEmpty());
    }

    private static void answer(Activity home, int button) {
        home.findViewById(R.id.withdraw).performClick();
        ShadowAlertDialog.getLatestAlertDialog().getButton(button).performClick();
    }

    @Test
    public void someoneWhoDeclinesANewConsentFormCanLeaveButNotByATremor() throws Exception {
        StudyServer.Enrolment enrolment = server.enrol("--level", "change");
        Activity first = open(enrolment.link);
        assertEquals(View.GONE, first.findViewById(R.id.leave).getVisibility());
        ScreensTest.agree(first);
        phone.runTask(study.tasks().get(0));
        phone.upload();

        Activity terms = open(enrolment.renew("v2"));
        assertEquals(View.VISIBLE, terms.findViewById(R.id.leave).getVisibility());
        terms.findViewById(R.id.leave).performClick();
        AlertDialog question = ShadowAlertDialog.getLatestAlertDialog();
        for (int button : new int[] {AlertDialog.BUTTON_POSITIVE, AlertDialog.BUTTON_NEGATIVE}) {
            ScreensTest.tapAfter(550, question.getButton(button));
        }
        assertTrue(question.isShowing() && study.hasConsent());
        ScreensTest.tapAfter(Steady.SETTLING_MILLISECONDS, question.getButton(AlertDialog.BUTTON_POSITIVE));
        await(terms::isFinishing);
        phone.upload();
        assertTrue(enrolment.export().isEmpty() && study.device().link() == null && !study.hasConsent());
    }

    @Test
    public void aSecondPhoneIsToldAndTheFirstClearsItselfWhenItIsOpenedAfterAWithdrawal() throws Exception {
        StudyServer.Enrolment enrolment = server.enrol("--level", "change");
        ScreensTest.agree(open(enrolment.link));
        phone.runTask(study.tasks().get(0));
        phone.upload();
        study.device().leave();
        Activity again = open(enrolment.link);
        assertTrue(text(again, R.id.terms).contains("Use only this phone"));
        ScreensTest.agree(again);
        phone.runTask(study.tasks().get(0));

        Device.forChange(FOLDER.newFolder().toPath(), Samples.allMeasures()).withdraw(Link.parse(enrolment.renew("v1")));
        Activity home = ScreensTest.home();
        await(() -> text(home, R.id.study).contains("You have withdrawn"));
        assertFalse(study.hasConsent() || stored().contains("rows"));
    }

    @Test
    public void theTermsSayWhenTheVectorsCountAsAudio() throws Exception {
        Activity terms = open(server.enrol("--level", "pooled", "--model", "paper-1", "--allow-unsealed").link);
        assertTrue(text(terms, R.id.terms), text(terms, R.id.terms).contains("Treat it like a recording"));
    }

    @Test
    public void aCustomModelComesFromTheServerAndMustMatchTheLink() throws Exception {
        Path model = Samples.REPOSITORY.resolve("sdk/privsdk/models/sealed-1");
        Path custom = FOLDER.newFolder().toPath();
        for (String file : new String[] {"extractor.onnx", "head.onnx"}) {
            Files.copy(model.resolve(file), custom.resolve(file));
        }
        JsonObject card = JsonParser.parseString(Samples.text(model.resolve("model.json"))).getAsJsonObject();
        card.addProperty("id", "clinic-1");
        Files.write(custom.resolve("model.json"), Collections.singleton(card.toString()));
        StudyServer.Enrolment enrolment = server.enrol("--level", "unordered", "--model", custom.toString());

        Activity other = open(enrolment.link.replaceFirst("hash=[0-9a-f]{8}", "hash=00000000"));
        assertTrue(text(other, R.id.terms), text(other, R.id.terms).contains("not the one in the link"));
        assertFalse(other.findViewById(R.id.agree).isEnabled());

        Activity terms = open(enrolment.link);
        assertFalse(text(terms, R.id.terms).contains("Treat it like a recording"));
        ScreensTest.agree(terms);
        phone.runTask(Phone.READ);
        phone.upload();
        Map<String, String> row = enrolment.export().get(0);
        assertEquals("read aloud", row.get("task"));
        assertFalse(row.get("score").isEmpty());

        ScreensTest.agree(open(enrolment.renew("v1")));
        assertTrue(text(open(enrolment.link), R.id.terms).contains("look for a newer link"));
    }

    @Test
    public void theGuidesKotlinJoinsListensAndUploads() throws Exception {
        StudyServer.Enrolment enrolment = server.enrol("--level", "change", "--listen", "15", "--every", "60");
        Activity screen = Robolectric.buildActivity(JoinActivity.class, fromThePage(enrolment.link)).setup().get();
        await(() -> ShadowAlertDialog.getLatestAlertDialog() != null);
        ShadowAlertDialog.getLatestAlertDialog().getButton(AlertDialog.BUTTON_POSITIVE).performClick();
        await(() -> shadowOf(screen).getLastRequestedPermission() != null);
        screen.onRequestPermissionsResult(0, new String[0], new int[0]);
        // Listening waits until a spoken task has taught the phone the voice.
        assertNotNull(shadowOf(phone.app).getNextStartedService());
        phone.runTask(study.tasks().get(0));
        study.listen();
        phone.deliver();
        phone.awaitRest();
        shadowOf(Looper.getMainLooper()).idleFor(Duration.ofSeconds(61));
        phone.awaitRest();
        // What a kill would leave, unless the day is about to end.
        assertTrue(stored().contains("\"session\":{") || study.device().status().queued() == 2);
        study.stop();
        phone.destroy();
        phone.upload();

        List<Map<String, String>> rows = enrolment.export();
        assertEquals("listening baseline", rows.get(1).get("task") + " " + rows.get(1).get("status"));
        assertEquals("0", rows.get(1).get("others_percent"));
        // Both turns are one session, unless the day is about to end.
        assertTrue(rows.size() == 2 || LocalTime.now().plusMinutes(5).isBefore(LocalTime.of(0, 10)));
    }
}
