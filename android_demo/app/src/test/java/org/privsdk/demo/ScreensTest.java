package org.privsdk.demo;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertTrue;
import static org.privsdk.demo.Phone.await;
import static org.privsdk.demo.Phone.text;
import static org.robolectric.Shadows.shadowOf;

import android.Manifest;
import android.app.Activity;
import android.app.job.JobScheduler;
import android.content.Intent;
import android.view.View;
import android.widget.CheckBox;
import android.widget.EditText;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import org.junit.runner.RunWith;
import org.privsdk.StudyServer;
import org.robolectric.Robolectric;
import org.robolectric.RobolectricTestRunner;

@RunWith(RobolectricTestRunner.class)
public class ScreensTest {
    @Rule
    public final TemporaryFolder folder = new TemporaryFolder();

    private final Phone phone = new Phone();
    private final DemoApp app = phone.app;

    private static Activity home() {
        return Robolectric.buildActivity(MainActivity.class).setup().get();
    }

    private static Activity consent(Intent intent) {
        Activity screen = Robolectric.buildActivity(ConsentActivity.class, intent).setup().get();
        await(() -> !text(screen, R.id.terms).isEmpty());
        assertTrue(text(screen, R.id.terms), screen.findViewById(R.id.agree).isEnabled());
        return screen;
    }

    private static void agree(Activity screen) {
        screen.findViewById(R.id.agree).performClick();
        await(screen::isFinishing);
    }

    @Test
    public void consentComesFirstAndPermissionSecond() {
        Activity first = home();
        assertEquals(View.GONE, first.findViewById(R.id.recording).getVisibility());
        assertNull(shadowOf(first).getLastRequestedPermission());
        Activity terms = consent(shadowOf(first).getNextStartedActivity());
        assertTrue(text(terms, R.id.passive_terms).contains("also hears bystanders"));
        assertFalse(terms.<CheckBox>findViewById(R.id.passive).isChecked());
        agree(terms);

        Activity second = home();
        assertEquals(Manifest.permission.RECORD_AUDIO, shadowOf(second).getLastRequestedPermission().requestedPermissions[0]);
        assertEquals(View.VISIBLE, second.findViewById(R.id.recording).getVisibility());
        assertEquals(View.GONE, second.findViewById(R.id.listen).getVisibility());
    }

    @Test
    public void aBrokenLinkCannotBeAgreedTo() {
        Activity terms = consent(new Intent());
        terms.<EditText>findViewById(R.id.link).setText("https://study.example.org/join#v=1");
        await(() -> text(terms, R.id.terms).startsWith("the link is invalid"));
        assertFalse(terms.findViewById(R.id.agree).isEnabled());
    }

    @Test
    public void aTaskShowsWhatItHeardAndWouldSendAndStoresNoAudio() throws Exception {
        phone.allowed(false);
        Activity screen = home();
        screen.findViewById(R.id.read).performClick();
        phone.deliver();
        phone.awaitStop();
        await(() -> text(screen, R.id.read).endsWith("✓"));
        assertTrue(text(screen, R.id.heard), text(screen, R.id.heard).matches("12.0 s heard, (9|10|11)\\.\\d s.*per window."));
        assertTrue(text(screen, R.id.record).contains("\"task\":\"read aloud\""));
        assertTrue(text(screen, R.id.record).contains("\"vectors\""));
        // A fifth of a second of audio would take 6,400 bytes.
        try (Stream<Path> files = Files.walk(app.getDataDir().toPath().getParent())) {
            assertTrue(files.filter(Files::isRegularFile).mapToLong(file -> file.toFile().length()).sum() < 2000);
        }
    }

    @Test
    public void aParticipantEnrolsRecordsAndUploadsToTheRealServer() throws Exception {
        try (StudyServer server = new StudyServer(folder.getRoot().toPath())) {
            Activity terms = consent(new Intent(Intent.ACTION_SEND).putExtra(Intent.EXTRA_TEXT, "Hello! " + server.link));
            assertTrue(text(terms, R.id.terms).contains("You are joining “Voice diary”"));
            assertNull(app.link());
            agree(terms);
            phone.allowed(false).runTask(Task.READ);
            assertEquals(1, app.device(app.link()).status().queued());

            Robolectric.buildService(SyncJob.class).create().get().onStartJob(null);
            await(() -> app.getSystemService(JobScheduler.class).getPendingJob(SyncJob.DUE) != null);
            List<Map<String, String>> rows = server.export();
            assertEquals(1, rows.size());
            assertEquals("read aloud", rows.get(0).get("task"));
            assertFalse(rows.get(0).get("score").isEmpty());
        }
    }
}
