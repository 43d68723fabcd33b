package org.privsdk.android;

import android.app.Notification;
import android.app.NotificationChannel;
import android.app.NotificationManager;
import android.app.PendingIntent;
import android.content.Context;
import android.content.Intent;
import android.os.Build;

/** Every notification of the library. Tapping one opens the app. */
final class Notices {
    // Far from the small numbers that apps choose.
    static final int RECORDING = 0x70_7601;
    static final int RESUME = RECORDING + 1;
    static final int PROBLEM = RECORDING + 2;

    private static final String QUIET = "org.privsdk.recording";
    private static final String LOUD = "org.privsdk.notices";

    private Notices() {}

    static void createChannels(Context context) {
        manager(context).createNotificationChannel(new NotificationChannel(
                QUIET, context.getString(R.string.privsdk_channel_recording), NotificationManager.IMPORTANCE_LOW));
        manager(context).createNotificationChannel(new NotificationChannel(
                LOUD, context.getString(R.string.privsdk_channel_notices), NotificationManager.IMPORTANCE_DEFAULT));
    }

    static Notification recording(Context context, int state, boolean paused) {
        Notification.Builder builder = builder(context, QUIET, appName(context), context.getString(state))
                .setOngoing(true)
                .addAction(paused
                        ? action(context, R.string.privsdk_resume, RecordingService.LISTEN)
                        : action(context, R.string.privsdk_pause, RecordingService.PAUSE))
                .addAction(action(context, R.string.privsdk_stop, RecordingService.STOP));
        if (Build.VERSION.SDK_INT >= Build.VERSION_CODES.S) {
            builder.setForegroundServiceBehavior(Notification.FOREGROUND_SERVICE_IMMEDIATE);
        }
        return builder.build();
    }

    static void update(Context context, Notification recording) {
        manager(context).notify(RECORDING, recording);
    }

    /** Android lets an app open the microphone only from the screen, so the participant has to come back. */
    static void askToResume(Context context) {
        post(context, RESUME, context.getString(R.string.privsdk_resume_title),
                context.getString(R.string.privsdk_resume_text));
    }

    static void problem(Context context, String message) {
        post(context, PROBLEM, appName(context), message);
    }

    static void cancel(Context context, int id) {
        manager(context).cancel(id);
    }

    private static void post(Context context, int id, CharSequence title, String text) {
        manager(context).notify(id, builder(context, LOUD, title, text)
                .setStyle(new Notification.BigTextStyle().bigText(text))
                .setAutoCancel(true)
                .build());
    }

    private static Notification.Builder builder(Context context, String channel, CharSequence title, String text) {
        Intent open = context.getPackageManager().getLaunchIntentForPackage(context.getPackageName());
        return new Notification.Builder(context, channel)
                .setSmallIcon(R.drawable.privsdk_wave)
                .setContentTitle(title)
                .setContentText(text)
                .setOnlyAlertOnce(true)
                .setContentIntent(
                        open == null ? null : PendingIntent.getActivity(context, 0, open, PendingIntent.FLAG_IMMUTABLE));
    }

    private static Notification.Action action(Context context, int label, String command) {
        Intent intent = RecordingService.intent(context, command);
        PendingIntent pending = PendingIntent.getService(context, 0, intent, PendingIntent.FLAG_IMMUTABLE);
        return new Notification.Action.Builder(null, context.getString(label), pending).build();
    }

    private static CharSequence appName(Context context) {
        return context.getApplicationInfo().loadLabel(context.getPackageManager());
    }

    private static NotificationManager manager(Context context) {
        return context.getSystemService(NotificationManager.class);
    }
}
