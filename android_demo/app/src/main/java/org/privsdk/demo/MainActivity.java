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
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.privsdk.android.Listening;
import org.privsdk.android.Live;
import org.privsdk.android.Study;
import org.privsdk.study.Status;
import org.privsdk.study.Task;

/** The tasks, the live view and the study. */
public final class MainActivity extends Activity {
    private static final int METER_DECIBELS = 60;
    private static final int ASK_AHEAD = 1;
    private static final int ASK_TO_START = 2;

    private DemoApp app;
    private Study study;
    private Tasks tasks;
    private boolean hasAsked;
    private Runnable awaitingPermission;

    @Override
    protected void onCreate(Bundle saved) {
        super.onCreate(saved);
        app = (DemoApp) getApplication();
        study = app.study;
        hasAsked = saved != null;
        setContentView(R.layout.main);
        tasks = new Tasks(this, study, this::start);
        onClick(R.id.listen, () -> start(isListening() ? study::pause : study::listen));
        onClick(R.id.stop, study::stop);
        onClick(R.id.reminder, this::chooseReminder);
        onClick(R.id.consent, () -> startActivity(new Intent(this, ConsentActivity.class)));
        onClick(R.id.benchmark, () -> startActivity(new Intent(this, BenchmarkActivity.class)));
        onClick(R.id.licences, () -> startActivity(new Intent(this, LicencesActivity.class)));
        if (saved == null && !study.hasConsent()) {
            // Someone who has stopped is not asked to agree again.
            app.fromDisk(() -> study.device().status().stop() == null, isNew -> {
                if (isNew) {
                    startActivity(new Intent(this, ConsentActivity.class));
                }
            }, this::showStudy);
        }
    }

    @Override
    protected void onResume() {
        super.onResume();
        // A force stop clears an app's alarms.
        Reminder.schedule(app);
        if (study.hasConsent() && !hasAsked && !(app.mayRecord() && Reminder.isAllowed(this))) {
            hasAsked = true;
            askPermissions(ASK_AHEAD);
        }
        study.live().observe(this::refresh);
        study.refresh();
        refresh();
    }

    @Override
    protected void onPause() {
        study.live().observe(null);
        super.onPause();
    }

    @Override
    public void onRequestPermissionsResult(int request, String[] permissions, int[] results) {
        if (request == ASK_TO_START && awaitingPermission != null) {
            // Even if it was refused: the study learns why the recording is missing.
            awaitingPermission.run();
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

    private void start(Runnable command) {
        if (app.mayRecord()) {
            command.run();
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
        if (!Reminder.isAllowed(this)) {
            openSettings();
            return;
        }
        LocalTime time = Reminder.time(app);
        new TimePickerDialog(this, (picker, hour, minute) -> {
            Reminder.setTime(app, LocalTime.of(hour, minute));
            refresh();
        }, time.getHour(), time.getMinute(), DateFormat.is24HourFormat(this)).show();
    }

    /** Returns null outside a study. It reads the disk. */
    private Status statusInStudy() {
        Status status = study.device().status();
        return study.device().link() == null || status.isWithdrawing() ? null : status;
    }

    private void showWaysToLeave() {
        app.fromDisk(this::statusInStudy, status -> {
            showIf(R.id.withdraw, study.hasConsent() || status != null);
            Runnable keep = status == null || status.stop() != null ? null : () -> leave(study.stopAndKeep());
            show(R.id.withdraw, getString(status == null ? R.string.withdraw : keep == null ? R.string.delete : R.string.leave));
            show(R.id.consent, getString(status == null ? R.string.review_consent : R.string.read_consent));
            findViewById(R.id.withdraw).setOnClickListener(
                    view -> Steady.askToLeave(this, view, keep, () -> leave(study.withdraw())));
        }, this::showStudy);
    }

    private void leave(CompletableFuture<Status> leaving) {
        leaving.whenComplete((status, error) -> {
            if (error != null) {
                showStudy(error.getMessage());
            }
        });
        Reminder.schedule(app);
    }

    private boolean isListening() {
        return study.live().isServing() && study.listening() == Listening.ON;
    }

    private void refresh() {
        Live live = study.live();
        showIf(R.id.recording, study.hasConsent());
        showIf(R.id.listen, study.allowsListening());
        showIf(R.id.stop, live.isServing() || study.listening() != Listening.OFF);
        int start = study.listening() == Listening.OFF ? R.string.listen : R.string.resume;
        show(R.id.listen, getString(isListening() ? R.string.pause : start));
        String time = Reminder.time(app).format(DateTimeFormatter.ofLocalizedTime(FormatStyle.SHORT));
        show(R.id.reminder, Reminder.isAllowed(this)
                ? getString(R.string.reminder_at, time)
                : getString(R.string.reminder_blocked));
        tasks.refresh();
        showLive(live);
        // While the microphone is on this runs five times a second, and the study hardly changes.
        if (!live.isMicrophoneOn() || this.<TextView>findViewById(R.id.study).length() == 0) {
            app.fromDisk(() -> StudyText.status(app), this::showStudy, this::showStudy);
            app.fromDisk(this::dueByTask, tasks::list, this::showStudy);
            showWaysToLeave();
        }
    }

    private Map<Task, Boolean> dueByTask() {
        Map<Task, Boolean> due = new LinkedHashMap<>();
        Status status = study.device().status();
        if (!status.isFinished() && !status.isClosed()) {
            app.tasks().forEach(task -> due.put(task, study.isDue(task)));
        }
        return due;
    }

    private void showLive(Live live) {
        String missing = live.missing();
        show(R.id.state, getString(state(live)) + (missing == null ? "" : " " + getString(R.string.missing, missing)));
        double share = live.isMicrophoneOn() ? 1 + 20 * Math.log10(live.level()) / METER_DECIBELS : 0;
        this.<ProgressBar>findViewById(R.id.level).setProgress((int) (100 * Math.max(0, share)));
        showIf(R.id.heard, live.secondsHeard() > 0);
        show(R.id.heard, live.windowMilliseconds() == 0
                ? getString(R.string.heard_seconds, live.secondsHeard())
                : getString(R.string.heard, live.secondsHeard(), live.secondsSpeech(), live.windowMilliseconds()));
        String record = live.record();
        show(R.id.record, record == null ? getString(R.string.nothing_yet) : record);
    }

    private int state(Live live) {
        if (live.isMicrophoneOn()) {
            return live.isSpeaking() ? R.string.state_speech : R.string.state_listening;
        }
        if (isListening()) {
            return R.string.state_resting;
        }
        return study.listening() == Listening.PAUSED ? R.string.state_paused : R.string.state_off;
    }

    private void showStudy(String text) {
        show(R.id.study, text);
    }

    private void show(int id, String text) {
        Tasks.say(findViewById(id), text);
    }

    private void showIf(int id, boolean visible) {
        findViewById(id).setVisibility(visible ? View.VISIBLE : View.GONE);
    }

    private void onClick(int id, Runnable action) {
        findViewById(id).setOnClickListener(view -> action.run());
    }
}
