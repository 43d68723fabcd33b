package org.privsdk.demo;

import android.content.Context;
import java.text.DateFormat;
import java.text.NumberFormat;
import java.util.StringJoiner;
import org.privsdk.study.Description;
import org.privsdk.study.Device;
import org.privsdk.study.Link;
import org.privsdk.study.Status;
import org.privsdk.study.Stop;
import org.privsdk.study.Task;

/** A study's state, in the participant's words. */
final class StudyText {
    private StudyText() {}

    /** It reads the disk. */
    static String status(DemoApp app) {
        Device device = app.study.device();
        Link link = device.link();
        Status status = device.status();
        Description study = device.description();
        StringJoiner lines = new StringJoiner("\n");
        if (link == null || status.isWithdrawing()) {
            lines.add(app.getString(link == null ? R.string.study_none : R.string.study_withdrawing));
        } else {
            String contact = status.lastContact() == null
                    ? app.getString(R.string.study_never)
                    : DateFormat.getDateTimeInstance(DateFormat.MEDIUM, DateFormat.SHORT)
                            .format(status.lastContact().toEpochMilli());
            lines.add(app.getString(R.string.study_status, oneLine(link.studyName()), status.queued(),
                    status.rejections().size(), contact));
            if (study != null && !study.contact().isEmpty()) {
                lines.add(contact(app, study));
            }
            if (status.stop() != null) {
                lines.add(app.getString(status.stop() == Stop.TOLD ? R.string.study_stopped
                        : status.stop() == Stop.PENDING ? R.string.study_stopping : R.string.study_stopped_untold));
                return lines.toString();
            }
            if (status.isFinished() || status.isClosed()) {
                lines.add(app.getString(status.isFinished() ? R.string.study_finished : R.string.study_closed));
            }
            if (status.clockWarning() != null && !status.clockWarning().equals(app.study.message())) {
                lines.add(status.clockWarning());
            }
            if (status.isFull()) {
                lines.add(app.getString(R.string.study_full));
            }
            if (status.epsilon() > 0) {
                lines.add(app.getString(R.string.study_budget, number(status.spent()), number(status.budget())));
            }
        }
        return lines.add(app.study.message()).toString().trim();
    }

    static String contact(DemoApp app, Description study) {
        return app.getString(R.string.study_contact, oneLine(study.contact(), study.contact().length()));
    }

    /** A task that is named after its kind has a title in the app's language. Any other name is shown as it is. */
    static String title(Context context, Task task) {
        switch (task.name().equals(task.kind().text()) ? task.name() : "") {
            case "reading":
                return context.getString(R.string.task_reading);
            case "speech":
                return context.getString(R.string.task_speech);
            case "vowel":
                return context.getString(R.string.task_vowel);
            case "syllables":
                return context.getString(R.string.task_syllables);
            default:
                return oneLine(task.name());
        }
    }

    /** Whoever made the link chose this text. It must not pass for paragraphs of the app's own. */
    static String oneLine(String text) {
        return oneLine(text, 100);
    }

    static String number(double value) {
        return NumberFormat.getInstance().format(value);
    }

    private static String oneLine(String text, int longest) {
        String plain = text.replaceAll("[\\p{Cc}\\p{Cf}\\p{Z}]+", " ");
        return plain.length() > longest ? plain.substring(0, longest) + "…" : plain;
    }
}
