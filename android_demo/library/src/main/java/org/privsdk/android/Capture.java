package org.privsdk.android;

import android.Manifest;
import android.content.Context;
import android.content.pm.PackageManager;
import android.media.AudioDeviceInfo;
import android.media.AudioFormat;
import android.media.AudioManager;
import android.media.AudioRecord;
import android.media.AudioRecordingConfiguration;
import android.media.MediaRecorder;
import android.os.Build;
import java.util.Arrays;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.privsdk.Extractor;
import org.privsdk.Reason;

/** One use of the phone's microphone, which hands its audio to a stream a hop at a time. */
final class Capture {
    private static final int BUFFER_SECONDS = 2;
    /** Before Android 10, and under a mute switch, a silenced microphone says nothing and gives only zeros. */
    private static final int MOST_ZEROS = 2 * Extractor.SAMPLE_RATE;

    interface Sink {
        void take(short[] samples, int count);
    }

    private final Context context;
    private final BooleanSupplier isPaused;
    private final BooleanSupplier isFinished;
    private volatile boolean silenced;
    private int zeros;

    Capture(Context context, BooleanSupplier isPaused, BooleanSupplier isFinished) {
        this.context = context;
        this.isPaused = isPaused;
        this.isFinished = isFinished;
    }

    static boolean isPermitted(Context context) {
        return context.checkSelfPermission(Manifest.permission.RECORD_AUDIO) == PackageManager.PERMISSION_GRANTED;
    }

    /** Returns a hop's RMS, from 0 to 1. */
    static double level(short[] samples, int count) {
        double sum = 0;
        for (int index = 0; index < count; index++) {
            sum += samples[index] * samples[index];
        }
        return Math.sqrt(sum / count) / 32768;
    }

    /** Blocks for up to {@code seconds}, and returns what prevented the recording or cut it short, or null. */
    @Nullable Reason run(double seconds, Sink sink) {
        if (isPaused.getAsBoolean()) {
            return Reason.PAUSED;
        }
        if (context.checkSelfPermission(Manifest.permission.RECORD_AUDIO) != PackageManager.PERMISSION_GRANTED) {
            return Reason.NO_PERMISSION;
        }
        int channels = hasUsbMicrophone() ? 2 : 1;
        AudioRecord.Builder builder = new AudioRecord.Builder()
                // Other sources add gain control and noise suppression that differ by phone.
                .setAudioSource(MediaRecorder.AudioSource.VOICE_RECOGNITION)
                .setAudioFormat(new AudioFormat.Builder()
                        .setSampleRate(Extractor.SAMPLE_RATE)
                        .setChannelMask(channels == 2 ? AudioFormat.CHANNEL_IN_STEREO : AudioFormat.CHANNEL_IN_MONO)
                        .setEncoding(AudioFormat.ENCODING_PCM_16BIT)
                        .build())
                .setBufferSizeInBytes(BUFFER_SECONDS * Extractor.SAMPLE_RATE * channels * Short.BYTES);
        if (Build.VERSION.SDK_INT >= Build.VERSION_CODES.R) {
            // No assistant or other app may then listen along.
            builder.setPrivacySensitive(true);
        }
        AudioRecord audio;
        try {
            audio = builder.build();
        } catch (UnsupportedOperationException unavailable) {
            return Reason.MICROPHONE_BUSY;
        }
        Runnable unwatch = watch(audio);
        short[] hop = new short[channels * Extractor.HOP_SAMPLES];
        try {
            audio.startRecording();
            return audio.getRecordingState() == AudioRecord.RECORDSTATE_RECORDING
                    ? read(audio, hop, Math.round(seconds * Extractor.SAMPLE_RATE), sink)
                    : Reason.MICROPHONE_BUSY;
        } finally {
            unwatch.run();
            audio.release();
            Arrays.fill(hop, (short) 0);
        }
    }

    /**
     * Asked for one channel, Android averages the two of such a device. Asked for two, it doubles a single one. A
     * phone's own microphones are asked for one, which is the one that its maker chose for the voice.
     */
    private boolean hasUsbMicrophone() {
        return Arrays.stream(context.getSystemService(AudioManager.class).getDevices(AudioManager.GET_DEVICES_INPUTS))
                .map(AudioDeviceInfo::getType)
                .anyMatch(type -> type == AudioDeviceInfo.TYPE_USB_DEVICE || type == AudioDeviceInfo.TYPE_USB_HEADSET);
    }

    private @Nullable Reason read(AudioRecord audio, short[] hop, long samples, Sink sink) {
        int channels = audio.getChannelCount();
        LouderChannel louder = new LouderChannel();
        for (long left = samples; left > 0 && !isFinished.getAsBoolean(); ) {
            int count = audio.read(hop, 0, (int) Math.min(hop.length, channels * left)) / channels;
            if (channels == 2 && count > 0) {
                louder.keep(hop, count);
            }
            if (isPaused.getAsBoolean()) {
                return Reason.PAUSED;
            }
            zeros = count > 0 && level(hop, count) == 0 ? zeros + count : 0;
            if (count <= 0 || silenced || zeros >= MOST_ZEROS) {
                return Reason.MICROPHONE_BUSY;
            }
            left -= count;
            sink.take(hop, count);
        }
        return null;
    }

    /** A call, another app or the privacy toggle gives no error. Returns how to stop watching for them. */
    private Runnable watch(AudioRecord audio) {
        if (Build.VERSION.SDK_INT < Build.VERSION_CODES.Q) {
            return () -> {};
        }
        AudioManager.AudioRecordingCallback callback = new AudioManager.AudioRecordingCallback() {
            @Override
            public void onRecordingConfigChanged(List<AudioRecordingConfiguration> configurations) {
                for (AudioRecordingConfiguration configuration : configurations) {
                    silenced |= configuration.isClientSilenced();
                }
            }
        };
        audio.registerAudioRecordingCallback(Runnable::run, callback);
        return () -> audio.unregisterAudioRecordingCallback(callback);
    }
}
