package org.privsdk.demo;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNotNull;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertTrue;
import static org.robolectric.Shadows.shadowOf;

import android.app.AlarmManager;
import android.app.Notification;
import android.content.Intent;
import android.content.IntentFilter;
import java.time.LocalTime;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.privsdk.android.Phone;
import org.robolectric.RobolectricTestRunner;

@RunWith(RobolectricTestRunner.class)
public class ReminderTest {
    private final Phone phone = new Phone();
    private final DemoApp app = (DemoApp) phone.app;

    private Notification remind() {
        Reminder.dismiss(app);
        Reminder receiver = new Reminder();
        app.registerReceiver(receiver, new IntentFilter(Reminder.REMIND));
        app.sendBroadcast(new Intent(Reminder.REMIND));
        // The broadcast, and with it Android's wake lock, lasts until the reminder is shown.
        Phone.await(shadowOf(receiver)::wentAsync);
        Phone.await(shadowOf(shadowOf(receiver).getOriginalPendingResult()).getFuture()::isDone);
        app.unregisterReceiver(receiver);
        return phone.notice(Reminder.NOTICE);
    }

    @Test
    public void itComesDailyUntilTheTasksAreDone() {
        phone.allowed(false);
        assertNotNull(remind());
        assertEquals(1, shadowOf(app.getSystemService(AlarmManager.class)).getScheduledAlarms().size());
        app.tasks().forEach(phone::runTask);
        assertNull(remind());
    }

    @Test
    public void theChoicesOfVersionOneCarryOver() {
        app.preferences().edit().clear().putInt("format_version", 1).putBoolean("consented", true)
                .putBoolean("passive", true).putString("listening", "ON").putString("reminder", "08:30").commit();
        app.migrate();
        assertTrue(app.study.hasConsent() && app.study.allowsListening());
        assertEquals(LocalTime.of(8, 30), Reminder.time(app));
        assertNotNull(phone.notice(Reminder.NOTICE));

        Phone.await(app.study.withdraw());
        app.migrate();
        assertFalse(app.study.hasConsent());
    }
}
