package org.privsdk.demo;

import android.Manifest;
import android.content.pm.PackageManager;
import android.media.AudioFormat;
import android.media.AudioRecord;
import android.media.MediaRecorder;
import android.os.Build;
import android.os.Process;
import com.google.gson.JsonArray;
import com.google.gson.JsonObject;
import java.util.Arrays;
import java.util.DoubleSummaryStatistics;
import org.privsdk.Extractor;
import org.privsdk.MeasureStream;
import org.privsdk.Measures;
import org.privsdk.PrivsdkException;
import org.privsdk.Reason;
import org.privsdk.SpeechStream;
import org.privsdk.TaskKind;
import org.privsdk.android.BundledModels;

/** Latency, and drain against two baselines. benchmarks/phone.py reads the JSON. Interrupting its thread ends it. */
final class Benchmark {
    static final int WINDOWS = 500;
    static final int PHASE_SECONDS = 300;
    /** The detector keeps a steady vowel, so the model runs on every window: the worst case. */
    static final short[] VOWEL_HOP = vowelHop();

    private static final int FORMAT_VERSION = 1;
    private static final int WARM_UP_WINDOWS = 100;
    private static final int HOP_MILLISECONDS = 1000 * Extractor.HOP_SAMPLES / Extractor.SAMPLE_RATE;
    private static final int HOPS_PER_SAMPLE = 5;
    /** Half a minute, so that the measures, which work in blocks, see whole ones. */
    private static final int SESSION_HOPS = 158;

    private final DemoApp app;

    Benchmark(DemoApp app) {
        this.app = app;
    }

    JsonObject run(String runId, String model, int windows, int phaseSeconds) {
        JsonObject result = head(runId, null);
        try {
            require(windows >= 1 && windows <= 100_000, "windows must be from 1 to 100000");
            require(phaseSeconds >= 0 && phaseSeconds <= 3600, "phase_seconds must be from 0 to 3600");
            require(!app.study.live().isServing(), "the app is recording; stop that first");
            measure(result, model, windows, phaseSeconds);
            return result;
        } catch (PrivsdkException error) {
            return head(runId, error.getMessage());
        } catch (InterruptedException error) {
            return head(runId, "the benchmark left the screen; unlock the phone and keep it open");
        }
    }

    private static JsonObject head(String runId, String error) {
        JsonObject device = new JsonObject();
        device.addProperty("manufacturer", Build.MANUFACTURER);
        device.addProperty("model", Build.MODEL);
        device.addProperty("android_api", Build.VERSION.SDK_INT);
        device.addProperty("abi", Build.SUPPORTED_ABIS[0]);
        device.addProperty("fingerprint", Build.FINGERPRINT);
        JsonObject head = new JsonObject();
        head.addProperty("format_version", FORMAT_VERSION);
        head.addProperty("run_id", runId);
        head.addProperty("error", error);
        head.add("device", device);
        return head;
    }

    private void measure(JsonObject result, String name, int windows, int phaseSeconds) throws InterruptedException {
        long before = System.nanoTime();
        try (Extractor extractor = BundledModels.load(app, name)) {
            SpeechStream stream = extractor.stream(Extractor.SAMPLE_RATE);
            double startup = (System.nanoTime() - before) / 1e6;
            JsonObject model = new JsonObject();
            model.addProperty("id", extractor.card().id());
            model.addProperty("hash", extractor.card().hash());
            result.add("model", model);
            result.addProperty("startup_ms", startup);
            result.add("latency_ms", latency(stream, windows));
            JsonArray phases = new JsonArray();
            try (Measures measures = BundledModels.measures(app)) {
                result.add("measures", latency(measures, Math.max(1, windows / SESSION_HOPS)));
                if (phaseSeconds > 0) {
                    MeasureStream session = measures.stream(Extractor.SAMPLE_RATE, TaskKind.SPEECH);
                    phases.add(phase("idle", phaseSeconds, false, () -> {}));
                    phases.add(phase("record", phaseSeconds, true, () -> {}));
                    phases.add(phase("extract", phaseSeconds, true, () -> stream.push(VOWEL_HOP, VOWEL_HOP.length)));
                    phases.add(phase("measure", phaseSeconds, true, () -> session.push(VOWEL_HOP, VOWEL_HOP.length)));
                }
            }
            result.add("phases", phases);
        }
    }

    /** The longest call is how long a recording's thread stalls, and how long a participant waits at the end. */
    private static JsonObject latency(Measures measures, int sessions) throws InterruptedException {
        JsonObject latency = new JsonObject();
        latency.addProperty("id", measures.id());
        latency.addProperty("hash", measures.hash());
        for (TaskKind task : new TaskKind[] {TaskKind.SPEECH, TaskKind.VOWEL}) {
            // The first session opens the graphs.
            timeSession(measures, task);
            DoubleSummaryStatistics calls = new DoubleSummaryStatistics();
            for (int session = 0; session < sessions; session++) {
                calls.combine(timeSession(measures, task));
            }
            JsonObject times = new JsonObject();
            times.addProperty("ms_per_second", 1000 * calls.getSum() / sessions / SESSION_HOPS / HOP_MILLISECONDS);
            times.addProperty("longest_call_ms", calls.getMax());
            latency.add(task.text(), times);
        }
        return latency;
    }

    private static DoubleSummaryStatistics timeSession(Measures measures, TaskKind task) throws InterruptedException {
        DoubleSummaryStatistics milliseconds = new DoubleSummaryStatistics();
        MeasureStream stream = measures.stream(Extractor.SAMPLE_RATE, task);
        for (int hop = 0; hop <= SESSION_HOPS; hop++) {
            stopIfInterrupted();
            long before = System.nanoTime();
            if (hop < SESSION_HOPS) {
                stream.push(VOWEL_HOP, VOWEL_HOP.length);
            } else {
                stream.flush();
            }
            milliseconds.accept((System.nanoTime() - before) / 1e6);
        }
        return milliseconds;
    }

    private static JsonObject latency(SpeechStream stream, int windows) throws InterruptedException {
        double[] milliseconds = new double[windows];
        for (int index = -WARM_UP_WINDOWS; index < windows; index++) {
            stopIfInterrupted();
            long before = System.nanoTime();
            stream.push(VOWEL_HOP, VOWEL_HOP.length);
            milliseconds[Math.max(0, index)] = (System.nanoTime() - before) / 1e6;
        }
        Arrays.sort(milliseconds);
        JsonObject latency = new JsonObject();
        latency.addProperty("windows", windows);
        for (int percent : new int[] {50, 95, 99}) {
            latency.addProperty("p" + percent, milliseconds[(windows * percent + 99) / 100 - 1]);
        }
        return latency;
    }

    /** All phases wake once a hop and read the gauges alike, so they differ only in the work that they name. */
    private JsonObject phase(String name, int seconds, boolean records, Runnable work) throws InterruptedException {
        AudioRecord audio = records ? startMicrophone() : null;
        short[] hop = new short[Extractor.HOP_SAMPLES];
        boolean heard = false;
        Drain drain = new Drain(app);
        long before = System.nanoTime();
        long cpuBefore = Process.getElapsedCpuTime();
        try {
            for (int index = 0; index < 1000 * seconds / HOP_MILLISECONDS; index++) {
                stopIfInterrupted();
                if (audio == null || audio.read(hop, 0, hop.length) <= 0) {
                    Thread.sleep(HOP_MILLISECONDS);
                }
                for (int at = 0; at < hop.length && !heard; at++) {
                    heard = hop[at] != 0;
                }
                work.run();
                if (index % HOPS_PER_SAMPLE == 0) {
                    drain.sample();
                }
            }
        } finally {
            if (audio != null) {
                audio.release();
            }
        }
        double elapsed = (System.nanoTime() - before) / 1e9;
        JsonObject phase = new JsonObject();
        phase.addProperty("name", name);
        phase.addProperty("seconds", elapsed);
        phase.addProperty("cpu_share", (Process.getElapsedCpuTime() - cpuBefore) / 1000.0 / elapsed);
        drain.report(phase);
        Reason missing = audio == null ? Reason.NO_PERMISSION : Reason.MICROPHONE_BUSY;
        phase.addProperty("missing", heard || !records ? null : missing.text());
        return phase;
    }

    /** The library's microphone always extracts, and the baseline must not. */
    private AudioRecord startMicrophone() {
        if (app.checkSelfPermission(Manifest.permission.RECORD_AUDIO) != PackageManager.PERMISSION_GRANTED) {
            return null;
        }
        AudioRecord audio = new AudioRecord(MediaRecorder.AudioSource.VOICE_RECOGNITION, Extractor.SAMPLE_RATE,
                AudioFormat.CHANNEL_IN_MONO, AudioFormat.ENCODING_PCM_16BIT, 4 * Extractor.SAMPLE_RATE);
        if (audio.getState() == AudioRecord.STATE_INITIALIZED) {
            audio.startRecording();
        }
        return audio;
    }

    /** A pitch of 200 Hz, so that a hop holds whole periods, with formants at 700 and 1200 Hz. */
    private static short[] vowelHop() {
        short[] hop = new short[Extractor.HOP_SAMPLES];
        for (int hertz = 200; hertz < 4000; hertz += 200) {
            double gain = 1 / (1 + Math.pow((hertz - 700) / 130.0, 2)) + 1 / (1 + Math.pow((hertz - 1200) / 130.0, 2));
            for (int index = 0; index < hop.length; index++) {
                hop[index] += (short) (3000 * gain * Math.sin(2 * Math.PI * hertz * index / Extractor.SAMPLE_RATE));
            }
        }
        return hop;
    }

    private static void stopIfInterrupted() throws InterruptedException {
        if (Thread.interrupted()) {
            throw new InterruptedException();
        }
    }

    private static void require(boolean condition, String problem) {
        if (!condition) {
            throw new PrivsdkException(problem);
        }
    }
}
