package org.privsdk.demo;

import android.Manifest;
import android.app.Activity;
import android.app.AlertDialog;
import android.app.TimePickerDialog;
import android.content.Intent;
import android.net.Uri;
import android.os.Build;
import android.os.Bundle;
import android.provider.Settings;
import android.text.format.DateFormat;
import android.view.View;
import android.widget.ProgressBar;
import android.widget.TextView;
import java.time.LocalTime;
import java.time.format.DateTimeFormatter;
import java.time.format.FormatStyle;
import org.privsdk.demo.Choices.Listening;

/** The tasks, the live view and the study. */
public final class MainActivity extends Activity {
    private static final int METER_DECIBELS = 60;
    private static final int ASK_AHEAD = 1;
    private static final int ASK_TO_START = 2;

    private DemoApp app;
    private boolean hasAsked;
    private Intent awaitingPermission;

    @Override
    protected void onCreate(Bundle saved) {
        super.onCreate(saved);
        app = (DemoApp) getApplication();
        hasAsked = saved != null;
        setContentView(R.layout.main);
        onClick(R.id.read, () -> start(RecordingService.intent(this, Task.READ)));
        onClick(R.id.vowel, () -> start(RecordingService.intent(this, Task.VOWEL)));
        onClick(R.id.listen, () -> start(
                RecordingService.intent(this, isListening() ? RecordingService.PAUSE : RecordingService.LISTEN)));
        onClick(R.id.stop, () -> {
            app.stopRecording();
            refresh();
        });
        onClick(R.id.reminder, this::chooseReminder);
        onClick(R.id.consent, () -> startActivity(new Intent(this, ConsentActivity.class)));
        onClick(R.id.withdraw, this::askToWithdraw);
        onClick(R.id.benchmark, () -> startActivity(new Intent(this, BenchmarkActivity.class)));
        if (saved == null && !app.choices.hasConsented()) {
            startActivity(new Intent(this, ConsentActivity.class));
        }
    }

    @Override
    protected void onResume() {
        super.onResume();
        // A force stop clears an app's alarms and jobs.
        Alarms.scheduleReminder(app);
        app.fromDisk(app::link, link -> {
            if (link != null) {
                SyncJob.restore(app);
            }
        }, this::showStudy);
        if (app.choices.hasConsented() && !hasAsked && !(app.mayRecord() && Notices.areAllowed(this))) {
            hasAsked = true;
            askPermissions(ASK_AHEAD);
        }
        app.live.observe(this::refresh);
        refresh();
    }

    @Override
    protected void onPause() {
        app.live.observe(null);
        super.onPause();
    }

    @Override
    public void onRequestPermissionsResult(int request, String[] permissions, int[] results) {
        if (request == ASK_TO_START && awaitingPermission != null) {
            // Even if it was refused: the study learns why the recording is missing.
            startService(awaitingPermission);
            awaitingPermission = null;
            if (!app.mayRecord()) {
                new AlertDialog.Builder(this)
                        .setMessage(R.string.permission_refused)
                        .setPositiveButton(R.string.open_settings, (dialog, button) -> openSettings())
                        .setNegativeButton(android.R.string.cancel, null)
                        .show();
            }
        }
    }

    private void start(Intent command) {
        if (app.mayRecord()) {
            startService(command);
        } else {
            awaitingPermission = command;
            askPermissions(ASK_TO_START);
        }
    }

    private void askPermissions(int request) {
        requestPermissions(
                Build.VERSION.SDK_INT >= Build.VERSION_CODES.TIRAMISU
                        ? new String[] {Manifest.permission.RECORD_AUDIO, Manifest.permission.POST_NOTIFICATIONS}
                        : new String[] {Manifest.permission.RECORD_AUDIO},
                request);
    }

    private void openSettings() {
        Uri thisApp = Uri.fromParts("package", getPackageName(), null);
        startActivity(new Intent(Settings.ACTION_APPLICATION_DETAILS_SETTINGS, thisApp));
    }

    private void chooseReminder() {
        if (!Notices.areAllowed(this)) {
            openSettings();
            return;
        }
        LocalTime time = app.choices.reminderTime();
        new TimePickerDialog(this, (picker, hour, minute) -> {
            app.choices.setReminderTime(LocalTime.of(hour, minute));
            Alarms.scheduleReminder(app);
            refresh();
        }, time.getHour(), time.getMinute(), DateFormat.is24HourFormat(this)).show();
    }

    private void askToWithdraw() {
        new AlertDialog.Builder(this)
                .setMessage(R.string.withdraw_question)
                .setPositiveButton(R.string.withdraw, (dialog, button) -> withdraw())
                .setNegativeButton(android.R.string.cancel, null)
                .show();
    }

    private void withdraw() {
        app.endConsent();
        app.fromDisk(() -> {
            app.device(null).withdraw();
            SyncJob.soon(app);
            return null;
        }, nothing -> refresh(), this::showStudy);
    }

    private boolean isListening() {
        return app.live.serving && app.choices.listening() == Listening.ON;
    }

    private void refresh() {
        Choices choices = app.choices;
        Live live = app.live;
        showIf(R.id.recording, choices.hasConsented());
        showIf(R.id.withdraw, choices.hasConsented());
        showIf(R.id.listen, choices.allowsPassive());
        showIf(R.id.stop, live.serving || choices.listening() != Listening.OFF);
        showIf(R.id.prompt, live.microphoneOn && live.task != null);
        findViewById(R.id.recording).setKeepScreenOn(live.microphoneOn && live.task != null);
        showTask(R.id.read, Task.READ);
        showTask(R.id.vowel, Task.VOWEL);
        int start = choices.listening() == Listening.OFF ? R.string.listen : R.string.resume;
        show(R.id.listen, getString(isListening() ? R.string.pause : start));
        String time = choices.reminderTime().format(DateTimeFormatter.ofLocalizedTime(FormatStyle.SHORT));
        show(R.id.reminder, getString(Notices.areAllowed(this) ? R.string.reminder_at : R.string.reminder_blocked, time));
        showLive(live);
        // While the microphone is on this runs five times a second, and the study hardly changes.
        if (!live.microphoneOn || this.<TextView>findViewById(R.id.study).length() == 0) {
            app.fromDisk(() -> StudyText.status(app), this::showStudy, this::showStudy);
        }
    }

    private void showLive(Live live) {
        Task task = live.task;
        show(R.id.prompt, task == null ? "" : getString(task.prompt));
        String missing = live.missing;
        show(R.id.state, getString(state()) + (missing == null ? "" : " " + getString(R.string.missing, missing)));
        double share = live.microphoneOn ? 1 + 20 * Math.log10(live.level) / METER_DECIBELS : 0;
        this.<ProgressBar>findViewById(R.id.level).setProgress((int) (100 * Math.max(0, share)));
        showIf(R.id.heard, live.secondsHeard > 0);
        show(R.id.heard, getString(R.string.heard, live.secondsHeard, live.secondsSpeech, live.windowMilliseconds));
        String record = live.record;
        show(R.id.record, record == null ? getString(R.string.nothing_yet) : record);
    }

    private int state() {
        if (app.live.microphoneOn) {
            return app.live.speaking ? R.string.state_speech : R.string.state_listening;
        }
        if (isListening()) {
            return R.string.state_resting;
        }
        return app.choices.listening() == Listening.PAUSED ? R.string.state_paused : R.string.state_off;
    }

    private void showTask(int id, Task task) {
        String title = getString(task.title);
        show(id, app.choices.isDoneToday(task) ? getString(R.string.task_done, title) : title);
    }

    private void showStudy(String text) {
        show(R.id.study, text);
    }

    private void show(int id, String text) {
        this.<TextView>findViewById(id).setText(text);
    }

    private void showIf(int id, boolean visible) {
        findViewById(id).setVisibility(visible ? View.VISIBLE : View.GONE);
    }

    private void onClick(int id, Runnable action) {
        findViewById(id).setOnClickListener(view -> action.run());
    }
}
