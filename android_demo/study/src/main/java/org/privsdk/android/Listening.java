package org.privsdk.android;

/** What the participant has chosen for listening in the background. */
public enum Listening {
    OFF,
    ON,
    PAUSED
}
