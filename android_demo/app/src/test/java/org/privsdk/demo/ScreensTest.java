package org.privsdk.demo;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertTrue;
import static org.privsdk.android.Phone.await;
import static org.privsdk.android.Phone.text;
import static org.robolectric.Shadows.shadowOf;

import android.Manifest;
import android.app.Activity;
import android.content.Intent;
import android.net.Uri;
import android.os.Looper;
import android.os.SystemClock;
import android.view.Gravity;
import android.view.MotionEvent;
import android.view.View;
import android.view.ViewGroup;
import android.view.WindowManager;
import android.widget.CheckBox;
import android.widget.EditText;
import android.widget.ListView;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.stream.Stream;
import org.junit.Assert;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.privsdk.Samples;
import org.privsdk.android.Phone;
import org.privsdk.android.Study;
import org.robolectric.Robolectric;
import org.robolectric.RobolectricTestRunner;
import org.robolectric.shadows.ShadowAlertDialog;

@RunWith(RobolectricTestRunner.class)
public class ScreensTest {
    private final Phone phone = new Phone();
    private final DemoApp app = (DemoApp) phone.app;

    /** Waits for the button of a task. */
    static View task(Activity screen, String label) {
        ArrayList<View> found = new ArrayList<>();
        await(() -> {
            screen.findViewById(R.id.tasks).findViewsWithText(found, label, View.FIND_VIEWS_WITH_TEXT);
            return !found.isEmpty();
        });
        return found.get(0);
    }

    static void start(Activity screen, String label) {
        task(screen, label).performClick();
        screen.findViewById(R.id.start).performClick();
    }

    static Activity home() {
        return Robolectric.buildActivity(MainActivity.class).setup().get();
    }

    private static Activity consent(Intent intent) {
        Activity screen = Robolectric.buildActivity(ConsentActivity.class, intent).setup().get();
        await(() -> !text(screen, R.id.terms).isEmpty());
        assertTrue(text(screen, R.id.terms), screen.findViewById(R.id.agree).isEnabled());
        return screen;
    }

    static void agree(Activity screen) {
        screen.findViewById(R.id.agree).performClick();
        await(screen::isFinishing);
    }

    static void tapAfter(long milliseconds, View view) {
        shadowOf(Looper.getMainLooper()).idleFor(Duration.ofMillis(milliseconds));
        long now = SystemClock.uptimeMillis();
        for (int action : new int[] {MotionEvent.ACTION_DOWN, MotionEvent.ACTION_UP}) {
            view.dispatchTouchEvent(MotionEvent.obtain(now, now, action, 1, 1, 0));
        }
        shadowOf(Looper.getMainLooper()).idle();
    }

    @Test
    public void theAnswersToWithdrawAreNeverWhereItsButtonWas() {
        Activity screen = home();
        int height = screen.getWindow().getDecorView().getHeight();
        View button = new View(screen);
        screen.<ViewGroup>findViewById(android.R.id.content).addView(button);
        for (int top : new int[] {0, height * 2 / 5, height * 3 / 5, height * 9 / 10}) {
            button.setY(top);
            Steady.askToLeave(screen, button, Assert::fail, Assert::fail);
            WindowManager.LayoutParams place = ShadowAlertDialog.getLatestAlertDialog().getWindow().getAttributes();
            int foot = height - place.y;
            assertEquals(Gravity.BOTTOM, place.gravity);
            int[] corner = new int[2];
            button.getLocationInWindow(corner);
            assertTrue(height > 0 && (foot <= corner[1] || foot >= corner[1] + height / 2));
        }
    }

    @Test
    public void consentComesFirstAndPermissionSecond() {
        Activity first = home();
        assertEquals(View.GONE, first.findViewById(R.id.recording).getVisibility());
        assertNull(shadowOf(first).getLastRequestedPermission());
        await(() -> shadowOf(first).peekNextStartedActivity() != null);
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
        start(screen, "read aloud");
        phone.deliver();
        phone.awaitStop();
        task(screen, "read aloud ✓");
        assertTrue(text(screen, R.id.heard), text(screen, R.id.heard).matches("12.0 s heard, (9|10|11)\\.\\d s.*per window."));
        assertTrue(text(screen, R.id.record).contains("\"task\":\"read aloud\""));
        assertTrue(text(screen, R.id.record).contains("\"vectors\""));
        // A fifth of a second of audio would take 6,400 bytes.
        try (Stream<Path> files = Files.walk(app.getDataDir().toPath().getParent())) {
            assertTrue(files.filter(Files::isRegularFile).mapToLong(file -> file.toFile().length()).sum() < 2000);
        }
    }

    @Test
    public void theInstructionsComeBeforeTheMicrophoneAndARepeatedTapStartsNothing() {
        phone.allowed(false);
        Activity screen = home();
        View button = task(screen, "sustained vowel");
        button.performClick();
        assertTrue(text(screen, R.id.prompt).contains("aah") && screen.findViewById(R.id.prompt).isShown());
        View start = screen.findViewById(R.id.start);
        tapAfter(550, start);
        assertNull(shadowOf(app).peekNextStartedService());
        tapAfter(Steady.SETTLING_MILLISECONDS, start);
        phone.deliver();
        phone.awaitStop();
        await(() -> text(screen, R.id.feedback).equals("Thank you. That is saved."));
        assertFalse(start.isShown());
        assertEquals(button, task(screen, "sustained vowel ✓"));
    }

    @Test
    public void aTryThatCannotBeUsedIsExplainedAndTheSecondSuggestsARest() {
        phone.allowed(false).sound = new short[] {40, -40};
        Activity screen = home();
        for (String next : new String[] {"try again.", "Thank you for trying."}) {
            phone.runTask(Phone.READ);
            await(() -> text(screen, R.id.feedback).startsWith("The phone could not hear")
                    && text(screen, R.id.feedback).endsWith(next));
        }
        phone.sound = Samples.HELLO.pcm;
        phone.runTask(Phone.READ);
        await(() -> text(screen, R.id.feedback).equals("Thank you. That is saved."));
    }

    @Test
    public void aSharedLinkIsFoundAmongOtherText() {
        String link = "https://study.example.org/join#v=1&name=A+b%26c";
        assertEquals(link, Study.linkIn(new Intent().putExtra(Intent.EXTRA_TEXT, "Hello!\n" + link + " Bye")));
        assertEquals(link, Study.linkIn(new Intent().setData(Uri.parse(link))));
        assertNull(Study.linkIn(new Intent().setData(Uri.parse("privsdk://join"))));
    }

    @Test
    public void theLicencesOfThirdPartiesAreShown() {
        Activity screen = Robolectric.buildActivity(LicencesActivity.class).setup().get();
        ListView list = (ListView) screen.<ViewGroup>findViewById(android.R.id.content).getChildAt(0);
        await(() -> list.getAdapter().getCount() > 0);
        StringBuilder all = new StringBuilder();
        for (int index = 0; index < list.getAdapter().getCount(); index++) {
            all.append(list.getAdapter().getItem(index));
        }
        for (String words : new String[] {"Microsoft Corporation", "WebRTC project authors", "Apache License", "Eigen"}) {
            assertTrue(words, all.indexOf(words) >= 0);
        }
    }
}
