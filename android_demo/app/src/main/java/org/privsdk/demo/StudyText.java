package org.privsdk.demo;

import android.icu.text.MeasureFormat;
import android.icu.util.Measure;
import android.icu.util.MeasureUnit;
import java.text.DateFormat;
import java.text.NumberFormat;
import java.util.Locale;
import java.util.StringJoiner;
import org.privsdk.study.Link;
import org.privsdk.study.Preview;
import org.privsdk.study.Status;

/** A study's terms and state, in the participant's words. These read the disk. */
final class StudyText {
    /** A link does not say how large the study is. */
    private static final int EXAMPLE_COHORT = 100;

    private StudyText() {}

    /** Returns what agreeing to {@code link} means. With null, what trying the app alone does. */
    static String terms(DemoApp app, Link link) {
        String model = app.getString(R.string.terms_model, app.card(DemoApp.model(link)).privacy());
        if (link == null) {
            return app.getString(R.string.terms_alone) + "\n\n" + model;
        }
        Preview preview = app.device(link).preview(link);
        String sent = preview == null
                ? app.getString(level(link)) + " " + app.getString(R.string.terms_about)
                : app.getString(R.string.terms_noisy, link.periodHours());
        return app.getString(R.string.terms_study, oneLine(link.studyName()), oneLine(link.consentVersion()),
                        link.server(), sent)
                + (preview == null ? "" : "\n\n" + budget(app, link, preview)) + "\n\n" + model;
    }

    static String passive(DemoApp app, Link link) {
        return app.getString(
                R.string.passive_text,
                duration(link == null ? Turn.LISTEN_SECONDS : link.listenSeconds()),
                duration(link == null ? Turn.EVERY_SECONDS : link.everySeconds()));
    }

    static String status(DemoApp app) {
        Link link = app.link();
        Status status = app.device(link).status();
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
            if (status.clockWarning() != null) {
                lines.add(status.clockWarning());
            }
            if (status.isFull()) {
                lines.add(app.getString(R.string.study_full));
            }
            if (status.epsilon() > 0) {
                lines.add(app.getString(R.string.study_budget, number(status.spent()), number(status.budget())));
            }
        }
        return lines.add(app.choices.syncMessage()).toString().trim();
    }

    private static String budget(DemoApp app, Link link, Preview preview) {
        if (preview.records() == 0) {
            return app.getString(R.string.terms_spent);
        }
        return app.getString(
                R.string.terms_budget,
                number(link.epsilon()),
                preview.records(),
                number(preview.totalEpsilon()),
                number(preview.largest()),
                number(preview.recordError()),
                number(preview.personError()),
                EXAMPLE_COHORT,
                number(preview.cohortError(EXAMPLE_COHORT)));
    }

    private static int level(Link link) {
        switch (link.level()) {
            case ORDERED:
                return R.string.terms_ordered;
            case UNORDERED:
                return R.string.terms_unordered;
            default:
                return R.string.terms_pooled;
        }
    }

    /** Whoever made the link chose this text. It must not pass for paragraphs of the app's own. */
    private static String oneLine(String text) {
        String plain = text.replaceAll("[\\p{Cc}\\p{Cf}\\p{Z}]+", " ");
        return plain.length() > 100 ? plain.substring(0, 100) + "…" : plain;
    }

    private static String number(double value) {
        return NumberFormat.getInstance().format(value);
    }

    private static String duration(int seconds) {
        Measure measure = seconds % 60 == 0
                ? new Measure(seconds / 60, MeasureUnit.MINUTE)
                : new Measure(seconds, MeasureUnit.SECOND);
        return MeasureFormat.getInstance(Locale.ENGLISH, MeasureFormat.FormatWidth.WIDE).formatMeasures(measure);
    }
}
