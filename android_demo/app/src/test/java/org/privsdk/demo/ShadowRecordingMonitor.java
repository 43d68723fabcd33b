package org.privsdk.demo;

import android.media.AudioRecordingConfiguration;
import org.robolectric.annotation.Implementation;
import org.robolectric.annotation.Implements;

/** Robolectric has no audio service to ask whether a recording is silenced. */
@Implements(className = "android.media.AudioRecordingMonitorImpl")
public class ShadowRecordingMonitor {
    @Implementation
    protected AudioRecordingConfiguration getActiveRecordingConfiguration() {
        return null;
    }
}
