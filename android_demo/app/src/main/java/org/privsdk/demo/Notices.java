package org.privsdk.demo;

import android.app.Notification;
import android.app.NotificationChannel;
import android.app.NotificationManager;
import android.app.PendingIntent;
import android.content.Context;
import android.content.Intent;
import android.os.Build;

/** Every notification of the app. */
final class Notices {
    static final int RECORDING = 1;
    static final int REMINDER = 2;
    static final int RESUME = 3;
    static final int PROBLEM = 4;

    private static final String QUIET = "recording";
    private static final String LOUD = "reminders";

    private Notices() {}

    static void createChannels(Context context) {
        manager(context).createNotificationChannel(new NotificationChannel(
                QUIET, context.getString(R.string.channel_recording), NotificationManager.IMPORTANCE_LOW));
        manager(context).createNotificationChannel(new NotificationChannel(
                LOUD, context.getString(R.string.channel_reminders), NotificationManager.IMPORTANCE_DEFAULT));
    }

    static boolean areAllowed(Context context) {
        return manager(context).areNotificationsEnabled();
    }

    static Notification recording(Context context, int state, boolean paused) {
        Notification.Builder builder = builder(context, QUIET, R.string.app_name, context.getString(state))
                .setOngoing(true)
                .addAction(paused
                        ? action(context, R.string.resume, RecordingService.LISTEN)
                        : action(context, R.string.pause, RecordingService.PAUSE))
                .addAction(action(context, R.string.stop, RecordingService.STOP));
        if (Build.VERSION.SDK_INT >= Build.VERSION_CODES.S) {
            builder.setForegroundServiceBehavior(Notification.FOREGROUND_SERVICE_IMMEDIATE);
        }
        return builder.build();
    }

    static void update(Context context, Notification recording) {
        manager(context).notify(RECORDING, recording);
    }

    static void remind(Context context) {
        // Or else yesterday's, if it is still there, would keep this one silent.
        cancel(context, REMINDER);
        post(context, REMINDER, R.string.tasks_heading, context.getString(R.string.reminder_text));
    }

    /** Android lets an app open the microphone only from the screen, so the participant has to come back. */
    static void askToResume(Context context) {
        post(context, RESUME, R.string.resume_title, context.getString(R.string.resume_text));
    }

    static void problem(Context context, String message) {
        post(context, PROBLEM, R.string.app_name, message);
    }

    static void cancel(Context context, int id) {
        manager(context).cancel(id);
    }

    private static void post(Context context, int id, int title, String text) {
        manager(context).notify(id, builder(context, LOUD, title, text).setAutoCancel(true).build());
    }

    private static Notification.Builder builder(Context context, String channel, int title, String text) {
        Intent open = new Intent(context, MainActivity.class);
        return new Notification.Builder(context, channel)
                .setSmallIcon(R.drawable.wave)
                .setContentTitle(context.getString(title))
                .setContentText(text)
                .setOnlyAlertOnce(true)
                .setContentIntent(PendingIntent.getActivity(context, 0, open, PendingIntent.FLAG_IMMUTABLE));
    }

    private static Notification.Action action(Context context, int label, String command) {
        Intent intent = RecordingService.intent(context, command);
        PendingIntent pending = PendingIntent.getService(context, 0, intent, PendingIntent.FLAG_IMMUTABLE);
        return new Notification.Action.Builder(null, context.getString(label), pending).build();
    }

    private static NotificationManager manager(Context context) {
        return context.getSystemService(NotificationManager.class);
    }
}
