package org.privsdk.study;

/** What the study's server has shown of this device's clock. */
final class ClockCheck {
    /** Clocks that differ by less agree. */
    static final long TOLERANCE_SECONDS = 600;

    private static final long FIRST_RELEASE = 1_767_225_600;

    private ClockCheck() {}

    /** Returns how far a clock that says {@code now} is ahead, or 0 if it agreed or has since been set. */
    static long lead(State state, long now) {
        long error = state.clockError;
        boolean ahead = error > TOLERANCE_SECONDS && now >= state.lastContact;
        boolean behind = error < -TOLERANCE_SECONDS && now < state.lastContact - error - TOLERANCE_SECONDS;
        return ahead || behind ? error : 0;
    }

    /** Returns the latest time at which a period with noise can have ended. */
    static long closingTime(State state, long now) {
        return now - Math.max(0, lead(state, now));
    }

    /** Returns one line for the participant, or null. */
    static String warning(State state, long now) {
        long lead = lead(state, now);
        if (lead != 0 || now < FIRST_RELEASE) {
            String problem = lead == 0
                    ? "says a year that has passed"
                    : "is " + span(Math.abs(lead)) + (lead > 0 ? " ahead of" : " behind") + " the study's server";
            return "This device's clock " + problem + ". Set it right, as what is heard meanwhile "
                    + (state.epsilon > 0 ? "is not sent if its day is wrong." : "may get the wrong date.");
        }
        return state.epsilon > 0 && state.ledger.closedUntil > now + state.link.periodSeconds()
                ? "This device's clock once said a later date. Set it right, and connect to the internet."
                : null;
    }

    private static String span(double seconds) {
        if (seconds >= 2 * 86_400) {
            return Math.round(seconds / 86_400) + " days";
        }
        return seconds >= 2 * 3600 ? Math.round(seconds / 3600) + " hours" : Math.round(seconds / 60) + " minutes";
    }
}
