package org.privsdk.demo;

import android.Manifest;
import android.app.Activity;
import android.content.Intent;
import android.os.Bundle;
import android.view.WindowManager;
import android.widget.TextView;
import com.google.gson.GsonBuilder;
import com.google.gson.JsonObject;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;

/** Runs the benchmark at a tap, or at once when adb starts it, and writes benchmark-RUN_ID.json. */
public final class BenchmarkActivity extends Activity {
    private static final String ADB_ALIAS = "org.privsdk.demo.AdbBenchmark";
    private static final String DEFAULT_RUN_ID = "latest";
    /** The screen must stay on for the microphone. Dim and fixed, it adds the same to every phase. */
    private static final float BRIGHTNESS = 0.05f;

    private Thread running;

    @Override
    protected void onCreate(Bundle saved) {
        super.onCreate(saved);
        setContentView(R.layout.benchmark);
        findViewById(R.id.quick).setOnClickListener(view -> start(new Intent().putExtra("phase_seconds", 0)));
        findViewById(R.id.full).setOnClickListener(view -> {
            if (((DemoApp) getApplication()).mayRecord()) {
                start(new Intent());
            } else {
                requestPermissions(new String[] {Manifest.permission.RECORD_AUDIO}, 0);
            }
        });
        if (saved == null) {
            onNewIntent(getIntent());
        }
    }

    @Override
    protected void onNewIntent(Intent intent) {
        boolean fromRecents = (intent.getFlags() & Intent.FLAG_ACTIVITY_LAUNCHED_FROM_HISTORY) != 0;
        if (ADB_ALIAS.equals(intent.getComponent().getClassName()) && !fromRecents) {
            start(intent);
        }
    }

    @Override
    public void onRequestPermissionsResult(int request, String[] permissions, int[] results) {
        if (((DemoApp) getApplication()).mayRecord()) {
            start(new Intent());
        }
    }

    @Override
    protected void onStop() {
        interrupt();
        super.onStop();
    }

    private void interrupt() {
        if (running != null) {
            running.interrupt();
        }
    }

    private void start(Intent settings) {
        String runId = settings.hasExtra("run_id") ? settings.getStringExtra("run_id") : DEFAULT_RUN_ID;
        if (runId == null || !runId.matches("[A-Za-z0-9_-]{1,40}")) {
            show("run_id must be 1 to 40 letters, digits, - or _");
            return;
        }
        String model = settings.getStringExtra("model");
        interrupt();
        setBrightness(BRIGHTNESS);
        show(getString(R.string.benchmark_running));
        running = new Thread(() -> {
            File file = new File(getExternalFilesDir(null), "benchmark-" + runId + ".json");
            // So that whoever waits for the file does not find that of an earlier run.
            file.delete();
            JsonObject result = new Benchmark((DemoApp) getApplication()).run(
                    runId,
                    model == null ? DemoApp.DEFAULT_MODEL : model,
                    settings.getIntExtra("windows", Benchmark.WINDOWS),
                    settings.getIntExtra("phase_seconds", Benchmark.PHASE_SECONDS));
            String json = new GsonBuilder().serializeNulls().setPrettyPrinting().create().toJson(result) + "\n";
            String place = save(json, file.toPath());
            Thread thread = Thread.currentThread();
            runOnUiThread(() -> {
                if (thread == running) {
                    finished(json, place);
                }
            });
        });
        running.start();
    }

    /** Returns where the JSON is, or why it is not. */
    private static String save(String json, Path file) {
        Path partial = file.resolveSibling(file.getFileName() + ".partial");
        try {
            Files.write(partial, json.getBytes(StandardCharsets.UTF_8));
            return Files.move(partial, file, StandardCopyOption.ATOMIC_MOVE).toString();
        } catch (IOException error) {
            return file + ": cannot be written (" + error.getMessage() + "); export the result instead";
        }
    }

    private void finished(String json, String place) {
        running = null;
        setBrightness(WindowManager.LayoutParams.BRIGHTNESS_OVERRIDE_NONE);
        show(place + "\n\n" + json);
        Intent share = new Intent(Intent.ACTION_SEND).setType("text/plain").putExtra(Intent.EXTRA_TEXT, json);
        findViewById(R.id.export).setOnClickListener(view -> startActivity(Intent.createChooser(share, null)));
        findViewById(R.id.export).setEnabled(true);
    }

    private void show(String text) {
        this.<TextView>findViewById(R.id.result).setText(text);
    }

    private void setBrightness(float brightness) {
        WindowManager.LayoutParams attributes = getWindow().getAttributes();
        attributes.screenBrightness = brightness;
        getWindow().setAttributes(attributes);
    }
}
