package org.privsdk.android;

import android.media.AudioFormat;
import android.media.AudioManager;
import android.media.AudioRecordingConfiguration;
import java.util.Collections;
import java.util.concurrent.Executor;
import org.robolectric.annotation.Implementation;
import org.robolectric.annotation.Implements;

/** Robolectric has no audio service to tell an app that its recording is silenced. This one does when asked to. */
@Implements(className = "android.media.AudioRecordingMonitorImpl")
public class ShadowRecordingMonitor {
    /** Null unless a recording is watching. */
    static volatile AudioManager.AudioRecordingCallback callback;

    static void report(boolean isSilenced) {
        AudioFormat format = new AudioFormat.Builder().build();
        callback.onRecordingConfigChanged(Collections.singletonList(
                new AudioRecordingConfiguration(0, 0, 0, format, format, 0, "", 0, isSilenced, 0, null, null)));
    }

    @Implementation
    protected void registerAudioRecordingCallback(Executor executor, AudioManager.AudioRecordingCallback watching) {
        callback = watching;
    }

    @Implementation
    protected void unregisterAudioRecordingCallback(AudioManager.AudioRecordingCallback watching) {
        callback = null;
    }
}
