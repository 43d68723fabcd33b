package org.privsdk.android;

import android.Manifest;
import android.content.Context;
import android.content.pm.PackageManager;
import android.media.AudioFormat;
import android.media.AudioRecord;
import android.media.AudioRecordingConfiguration;
import android.media.MediaRecorder;
import android.os.Build;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.privsdk.Extractor;
import org.privsdk.Features;
import org.privsdk.PrivsdkException;
import org.privsdk.Reason;
import org.privsdk.SpeechStream;

/** From the phone's microphone to vectors. Audio stays in a few small buffers, and is never handed out. */
public final class Microphone {
    /** A recording holds its vectors until it ends: at most 11 MB. */
    public static final int MAX_SECONDS = 600;

    private static final int BUFFER_SECONDS = 2;

    /** Follows a recording, on the thread that records. */
    public interface Listener {
        /**
         * Called after each hop of 190 ms.
         *
         * @param features the window that it completed, if that was speech
         * @param level the hop's RMS, from 0 to 1
         * @param nanoseconds how long detection and extraction took
         */
        void onHop(Features features, double level, long nanoseconds);
    }

    private final Context context;
    private final Extractor extractor;
    private volatile boolean paused;

    public Microphone(Context context, Extractor extractor) {
        this.context = context.getApplicationContext();
        this.extractor = extractor;
    }

    /** Ends a recording within a hop, and keeps later ones from opening the microphone. Any thread may call it. */
    public void pause() {
        paused = true;
    }

    public void resume() {
        paused = false;
    }

    public Features record(double seconds) {
        return record(seconds, (features, level, nanoseconds) -> {});
    }

    /**
     * Opens the microphone, blocks for up to {@code seconds}, and releases it. A pause or a lost microphone ends the
     * recording early, and what was heard until then is kept. Without vectors, {@link Features#reason} says why.
     */
    public Features record(double seconds, Listener listener) {
        if (!(seconds > 0 && seconds <= MAX_SECONDS)) {
            throw new PrivsdkException("cannot record " + seconds + " seconds at once; give up to " + MAX_SECONDS);
        }
        SpeechStream stream = extractor.stream(Extractor.SAMPLE_RATE);
        List<Features> parts = new ArrayList<>();
        Reason obstacle = obstacle();
        if (obstacle == null) {
            obstacle = listen(stream, Math.round(seconds * Extractor.SAMPLE_RATE), parts, listener);
        }
        parts.add(stream.flush());
        Features features = Features.join(parts);
        // Calls and the privacy toggle give no error, only zeros.
        if (obstacle == null && features.reason() == Reason.NO_SIGNAL) {
            obstacle = Reason.MICROPHONE_BUSY;
        }
        return obstacle == null ? features : features.because(obstacle);
    }

    private Reason obstacle() {
        if (paused) {
            return Reason.PAUSED;
        }
        int permission = context.checkSelfPermission(Manifest.permission.RECORD_AUDIO);
        return permission == PackageManager.PERMISSION_GRANTED ? null : Reason.NO_PERMISSION;
    }

    /** Returns what cut the recording short or silenced it, or null. */
    private Reason listen(SpeechStream stream, long samples, List<Features> parts, Listener listener) {
        // Other sources add gain control and noise suppression that differ by phone.
        AudioRecord audio = new AudioRecord(
                MediaRecorder.AudioSource.VOICE_RECOGNITION,
                Extractor.SAMPLE_RATE,
                AudioFormat.CHANNEL_IN_MONO,
                AudioFormat.ENCODING_PCM_16BIT,
                BUFFER_SECONDS * Extractor.SAMPLE_RATE * Short.BYTES);
        short[] hop = new short[Extractor.HOP_SAMPLES];
        try {
            if (!start(audio)) {
                return Reason.MICROPHONE_BUSY;
            }
            for (long left = samples; left > 0; ) {
                int count = audio.read(hop, 0, (int) Math.min(hop.length, left));
                if (paused || count <= 0) {
                    return paused ? Reason.PAUSED : Reason.MICROPHONE_BUSY;
                }
                left -= count;
                long before = System.nanoTime();
                Features features = stream.push(hop, count);
                long nanoseconds = System.nanoTime() - before;
                parts.add(features);
                listener.onHop(features, level(hop, count), nanoseconds);
            }
            return isSilenced(audio) ? Reason.MICROPHONE_BUSY : null;
        } finally {
            audio.release();
            Arrays.fill(hop, (short) 0);
        }
    }

    private static boolean start(AudioRecord audio) {
        if (audio.getState() != AudioRecord.STATE_INITIALIZED) {
            return false;
        }
        audio.startRecording();
        return audio.getRecordingState() == AudioRecord.RECORDSTATE_RECORDING;
    }

    private static boolean isSilenced(AudioRecord audio) {
        if (Build.VERSION.SDK_INT < Build.VERSION_CODES.Q) {
            return false;
        }
        AudioRecordingConfiguration configuration = audio.getActiveRecordingConfiguration();
        return configuration != null && configuration.isClientSilenced();
    }

    private static double level(short[] samples, int count) {
        double sum = 0;
        for (int index = 0; index < count; index++) {
            sum += samples[index] * samples[index];
        }
        return Math.sqrt(sum / count) / 32768;
    }
}
