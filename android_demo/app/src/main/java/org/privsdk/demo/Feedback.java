package org.privsdk.demo;

import android.content.Context;
import org.privsdk.android.Attempt;

/** How a try at a task went, in words that blame nobody. Participants are often unwell. */
final class Feedback {
    private static final int TRIES_BEFORE_REST = 2;

    private Feedback() {}

    static String of(Context context, Attempt attempt) {
        if (attempt.reason() == null) {
            return context.getString(R.string.tried_done);
        }
        int next = attempt.failures() < TRIES_BEFORE_REST ? R.string.tried_again : R.string.tried_rest;
        return context.getString(why(attempt.reason())) + " " + context.getString(next);
    }

    private static int why(String reason) {
        switch (reason) {
            case "too short":
            case "too little speech":
                return R.string.tried_short;
            case "wrong task":
                return R.string.tried_other_task;
            case "too noisy":
                return R.string.tried_noisy;
            case "no speech":
                return R.string.tried_unheard;
            case "no permission":
                return R.string.permission_refused;
            case "no signal":
            case "microphone busy":
                return R.string.tried_microphone;
            default:
                return R.string.tried_unfinished;
        }
    }
}
