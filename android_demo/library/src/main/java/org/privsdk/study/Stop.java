package org.privsdk.study;

/** Whether the study knows that a participant has stopped. It keeps what they sent, and the device records no more. */
public enum Stop {
    /** The next sync tells it. */
    PENDING,
    TOLD,
    /** Its server is too old, or refuses the link. Ask the participant to tell the study themselves. */
    UNTOLD
}
