package org.privsdk.demo;

import java.time.LocalDate;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.time.format.FormatStyle;
import java.util.StringJoiner;
import org.privsdk.study.Consent;
import org.privsdk.study.Description;
import org.privsdk.study.Task;

/** How often and for how long a study records, and its own consent form. */
final class Commitment {
    private Commitment() {}

    static String schedule(DemoApp app, Iterable<Task> tasks, Description study) {
        StringJoiner lines = new StringJoiner("\n");
        for (Task task : tasks) {
            lines.add(app.getResources().getQuantityString(R.plurals.terms_task, task.everyDays(),
                    StudyText.title(app, task), task.seconds(), task.everyDays()));
        }
        if (study.lastDay() != null) {
            lines.add(app.getString(R.string.terms_until, date(study.lastDay())));
        } else if (study.days() != null) {
            lines.add(app.getResources().getQuantityString(R.plurals.terms_days, study.days(), study.days()));
        } else {
            lines.add(app.getString(R.string.terms_no_end));
        }
        if (study.deleteOn() != null) {
            lines.add(app.getString(R.string.terms_deleted_on, date(study.deleteOn())));
        }
        return lines.toString();
    }

    static String heading(DemoApp app, Consent form) {
        String version = StudyText.oneLine(form.version());
        return form.agreedAt() == null
                ? app.getString(R.string.form_heading, version)
                : app.getString(R.string.form_agreed, version,
                        date(form.agreedAt().atZone(ZoneId.systemDefault()).toLocalDate()));
    }

    private static String date(LocalDate day) {
        return day.format(DateTimeFormatter.ofLocalizedDate(FormatStyle.LONG));
    }
}
