package org.privsdk.demo;

import android.app.AlarmManager;
import android.app.PendingIntent;
import android.content.BroadcastReceiver;
import android.content.Context;
import android.content.Intent;
import java.time.ZonedDateTime;
import java.util.Arrays;

/** The daily reminder, the next turn to listen, and what follows a reboot, an update or a change of clock. */
public final class Alarms extends BroadcastReceiver {
    static final String REMIND = "org.privsdk.demo.REMIND";
    static final String TURN = "org.privsdk.demo.TURN";

    @Override
    public void onReceive(Context context, Intent intent) {
        DemoApp app = (DemoApp) context.getApplicationContext();
        if (REMIND.equals(intent.getAction())
                && app.choices.hasConsented()
                && !Arrays.stream(Task.values()).allMatch(app.choices::isDoneToday)) {
            Notices.remind(app);
        }
        if (app.choices.listening() != Choices.Listening.OFF && !app.live.serving) {
            Notices.askToResume(app);
        } else if (TURN.equals(intent.getAction()) && app.live.serving) {
            app.startService(RecordingService.intent(app, RecordingService.TURN));
        }
        if (!TURN.equals(intent.getAction())) {
            scheduleReminder(app);
        }
    }

    static void scheduleReminder(DemoApp app) {
        if (!app.choices.hasConsented()) {
            manager(app).cancel(pending(app, REMIND));
            return;
        }
        ZonedDateTime now = ZonedDateTime.now();
        ZonedDateTime next = now.with(app.choices.reminderTime());
        if (!next.isAfter(now)) {
            next = now.plusDays(1).with(app.choices.reminderTime());
        }
        manager(app).setAndAllowWhileIdle(AlarmManager.RTC_WAKEUP, 1000 * next.toEpochSecond(), pending(app, REMIND));
    }

    /** The alarm wakes a sleeping phone. It also outlives the process, so it finds out if that was killed. */
    static void scheduleTurn(Context context, long elapsedRealtime) {
        manager(context).setAndAllowWhileIdle(
                AlarmManager.ELAPSED_REALTIME_WAKEUP, elapsedRealtime, pending(context, TURN));
    }

    static void cancelTurn(Context context) {
        manager(context).cancel(pending(context, TURN));
    }

    private static PendingIntent pending(Context context, String action) {
        Intent intent = new Intent(context, Alarms.class).setAction(action);
        return PendingIntent.getBroadcast(context, 0, intent, PendingIntent.FLAG_IMMUTABLE);
    }

    private static AlarmManager manager(Context context) {
        return context.getSystemService(AlarmManager.class);
    }
}
