package org.privsdk.study;

import java.util.Locale;

/** What an upload tells the study of this device, so that its page can say why data has stopped. */
public enum DeviceState {
    ACTIVE,
    PAUSED,
    NO_PERMISSION;

    String text() {
        return name().toLowerCase(Locale.ROOT).replace('_', ' ');
    }
}
