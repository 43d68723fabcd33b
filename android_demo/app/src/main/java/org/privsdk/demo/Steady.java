package org.privsdk.demo;

import android.annotation.SuppressLint;
import android.app.Activity;
import android.app.AlertDialog;
import android.os.SystemClock;
import android.view.Gravity;
import android.view.View;
import android.view.WindowManager;

/** A tremor repeats a tap. What has just appeared under the finger must not take the repeat for an answer. */
final class Steady {
    static final long SETTLING_MILLISECONDS = 1500;

    private Steady() {}

    /** Has the views ignore every touch that begins within the next moment. */
    // It swallows touches and makes no clicks, so a screen reader's own are unaffected.
    @SuppressLint("ClickableViewAccessibility")
    static void ignoreRepeats(View... views) {
        long settled = SystemClock.uptimeMillis() + SETTLING_MILLISECONDS;
        for (View view : views) {
            view.setOnTouchListener((touched, event) -> event.getDownTime() < settled);
        }
    }

    /** Asks how to leave, with the answers away from the button that was tapped. Without {@code keep}, only to delete. */
    static void askToLeave(Activity screen, View tapped, Runnable keep, Runnable delete) {
        AlertDialog.Builder builder = new AlertDialog.Builder(screen)
                .setMessage(keep == null ? R.string.delete_question : R.string.leave_question)
                .setPositiveButton(R.string.stop_and_delete, (dialog, button) -> delete.run())
                .setNegativeButton(android.R.string.cancel, null);
        if (keep != null) {
            builder.setNeutralButton(R.string.stop_and_keep, (dialog, button) -> keep.run());
        }
        AlertDialog question = builder.create();
        question.setCanceledOnTouchOutside(false);
        int[] corner = new int[2];
        tapped.getLocationInWindow(corner);
        int height = tapped.getRootView().getHeight();
        // The answers are the dialog's last line. It ends at the foot of the screen, or else above the tapped button.
        WindowManager.LayoutParams place = question.getWindow().getAttributes();
        place.gravity = Gravity.BOTTOM;
        place.y = corner[1] < height / 2 ? 0 : height - corner[1];
        question.getWindow().setAttributes(place);
        question.show();
        ignoreRepeats(question.getButton(AlertDialog.BUTTON_POSITIVE), question.getButton(AlertDialog.BUTTON_NEGATIVE),
                question.getButton(AlertDialog.BUTTON_NEUTRAL));
    }
}
