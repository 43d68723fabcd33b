package org.privsdk;

/** Why a recording gave no vectors. A stream reports the first three. */
public enum Reason {
    NO_SPEECH("no speech"),
    /** Every sample was the same. */
    NO_SIGNAL("no signal"),
    /** Less than one window was heard. */
    TOO_SHORT("too short"),
    /** The background was nearly as loud as the speech. */
    TOO_NOISY("too noisy"),
    PAUSED("paused"),
    NO_PERMISSION("no permission"),
    /** A call or another app has the microphone, or the system silences it. */
    MICROPHONE_BUSY("microphone busy");

    private final String text;

    Reason(String text) {
        this.text = text;
    }

    /** Returns the spelling that feature files and records use. */
    public String text() {
        return text;
    }
}
