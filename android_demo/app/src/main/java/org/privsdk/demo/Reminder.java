package org.privsdk.demo;

import android.app.AlarmManager;
import android.app.Notification;
import android.app.NotificationChannel;
import android.app.NotificationManager;
import android.app.PendingIntent;
import android.content.BroadcastReceiver;
import android.content.Context;
import android.content.Intent;
import java.time.LocalTime;
import java.time.ZonedDateTime;
import java.util.function.Consumer;

/** The daily reminder of the tasks that are due. It is set again after a reboot, an update or a change of clock. */
public final class Reminder extends BroadcastReceiver {
    static final String REMIND = "org.privsdk.demo.REMIND";
    static final int NOTICE = 2;

    private static final String CHANNEL = "reminders";

    @Override
    public void onReceive(Context context, Intent intent) {
        DemoApp app = (DemoApp) context.getApplicationContext();
        if (REMIND.equals(intent.getAction()) && app.study.hasConsent()) {
            // Or else the phone may sleep, or the process be killed, before the disk has answered.
            PendingResult broadcast = goAsync();
            Consumer<Boolean> remind = isDue -> {
                if (isDue) {
                    show(app);
                }
                broadcast.finish();
            };
            app.fromDisk(() -> app.tasks().stream().anyMatch(app.study::isDue), remind, error -> remind.accept(true));
        }
        schedule(app);
    }

    static LocalTime time(DemoApp app) {
        return LocalTime.parse(app.preferences().getString("reminder", "10:00"));
    }

    static void setTime(DemoApp app, LocalTime time) {
        app.preferences().edit().putString("reminder", time.toString()).apply();
        schedule(app);
    }

    static void schedule(DemoApp app) {
        AlarmManager alarms = app.getSystemService(AlarmManager.class);
        Intent intent = new Intent(app, Reminder.class).setAction(REMIND);
        PendingIntent pending = PendingIntent.getBroadcast(app, 0, intent, PendingIntent.FLAG_IMMUTABLE);
        if (!app.study.hasConsent()) {
            alarms.cancel(pending);
            dismiss(app);
            return;
        }
        ZonedDateTime now = ZonedDateTime.now();
        ZonedDateTime next = now.with(time(app));
        if (!next.isAfter(now)) {
            next = now.plusDays(1).with(time(app));
        }
        alarms.setAndAllowWhileIdle(AlarmManager.RTC_WAKEUP, 1000 * next.toEpochSecond(), pending);
    }

    static boolean isAllowed(Context context) {
        return manager(context).areNotificationsEnabled();
    }

    static void dismiss(Context context) {
        manager(context).cancel(NOTICE);
    }

    static void show(Context context, int title, int text) {
        manager(context).createNotificationChannel(new NotificationChannel(
                CHANNEL, context.getString(R.string.channel_reminders), NotificationManager.IMPORTANCE_DEFAULT));
        Intent open = new Intent(context, MainActivity.class);
        manager(context).notify(NOTICE, new Notification.Builder(context, CHANNEL)
                .setSmallIcon(org.privsdk.android.R.drawable.privsdk_wave)
                .setContentTitle(context.getString(title))
                .setContentText(context.getString(text))
                .setContentIntent(PendingIntent.getActivity(context, 0, open, PendingIntent.FLAG_IMMUTABLE))
                .setAutoCancel(true)
                .build());
    }

    private static void show(Context context) {
        show(context, R.string.tasks_heading, R.string.reminder_text);
    }

    private static NotificationManager manager(Context context) {
        return context.getSystemService(NotificationManager.class);
    }
}
