package org.privsdk.demo;

import android.icu.text.MeasureFormat;
import android.icu.util.Measure;
import android.icu.util.MeasureUnit;
import java.util.Locale;
import java.util.StringJoiner;
import org.privsdk.android.BundledModels;
import org.privsdk.android.Invitation;
import org.privsdk.study.Consent;
import org.privsdk.study.Description;
import org.privsdk.study.Endpoint;
import org.privsdk.study.Link;
import org.privsdk.study.Preview;

/** What agreeing means, in the participant's words. */
final class Terms {
    /** A link does not say how large the study is. */
    private static final int EXAMPLE_COHORT = 100;
    /** The library's duty cycle outside a study. */
    private static final int LISTEN_SECONDS = 60;

    private static final int EVERY_SECONDS = 600;

    final String text;
    /** Null if the study asks for no passive listening. */
    final String passive;
    /** The study's own form, or null. */
    final Consent form;
    /** Null outside a study. */
    final Invitation invitation;
    /** Someone who has stopped can read the terms, and not agree again. */
    boolean hasStopped;

    private Terms(String text, String passive, Consent form, Invitation invitation) {
        this.text = text;
        this.passive = passive;
        this.form = form;
        this.invitation = invitation;
    }

    /** Returns whether the study already has this participant, who may leave rather than agree. */
    boolean isTakingPart() {
        return invitation != null && (invitation.isRenewal() || invitation.isSecondPhone());
    }

    /** Returns the terms of the study that this phone is in, or of trying the app alone. It reads the disk. */
    static Terms current(DemoApp app) {
        Invitation joined = app.study.joined();
        if (joined != null) {
            Terms terms = of(app, joined, app.study.device().consent());
            terms.hasStopped = app.study.device().status().stop() != null;
            return terms;
        }
        String privacy = BundledModels.card(app, DemoApp.DEFAULT_MODEL).privacy();
        return new Terms(
                app.getString(R.string.terms_alone) + "\n\n" + app.getString(R.string.terms_model, privacy),
                passive(app, LISTEN_SECONDS, EVERY_SECONDS),
                null,
                null);
    }

    static Terms of(DemoApp app, Invitation invitation) {
        return of(app, invitation, invitation.description() == null ? null : invitation.description().consent());
    }

    private static Terms of(DemoApp app, Invitation invitation, Consent form) {
        Link link = invitation.link();
        Preview noise = invitation.noise();
        Description study = invitation.description();
        int about = link.level().followsChange() ? R.string.terms_about_change : R.string.terms_about;
        String sent = noise == null
                ? app.getString(level(link)) + " " + app.getString(about)
                : app.getString(R.string.terms_noisy, link.periodHours());
        StringJoiner text = new StringJoiner("\n\n");
        if (invitation.isSecondPhone()) {
            text.add(app.getString(R.string.terms_second_phone));
        }
        text.add(app.getString(R.string.terms_study, StudyText.oneLine(link.studyName()),
                StudyText.oneLine(link.consentVersion()), link.server(), sent));
        for (Endpoint endpoint : link.endpoints()) {
            String task = endpoint.task() == null ? app.getString(R.string.terms_listening) : study.tasks().stream()
                    .filter(each -> each.name().equals(endpoint.task()))
                    .map(each -> "“" + StudyText.title(app, each) + "”")
                    .findFirst()
                    .orElse(StudyText.oneLine(endpoint.task()));
            text.add(app.getString(R.string.terms_endpoint, study.measures().title(endpoint.measure()), task));
        }
        if (study != null) {
            text.add(Commitment.schedule(app, link.level().followsChange() ? study.tasks() : app.ownTasks(), study));
        }
        if (invitation.isUnsealed()) {
            text.add(app.getString(R.string.terms_unsealed));
        }
        if (link.level().followsChange()) {
            text.add(app.getString(R.string.terms_baseline, study.baselineSessions()));
        }
        if (study != null && !study.contact().isEmpty()) {
            text.add(StudyText.contact(app, study));
        }
        if (noise != null) {
            text.add(budget(app, link, noise));
        }
        text.add(app.getString(R.string.terms_model, invitation.privacy()));
        String passive = invitation.checksVoice()
                ? app.getString(R.string.passive_checked_text, duration(link.listenSeconds()), duration(link.everySeconds()))
                : passive(app, link.listenSeconds(), link.everySeconds());
        return new Terms(text.toString(), invitation.asksForListening() ? passive : null, form, invitation);
    }

    private static String passive(DemoApp app, int listenSeconds, int everySeconds) {
        return app.getString(R.string.passive_text, duration(listenSeconds), duration(everySeconds));
    }

    private static String budget(DemoApp app, Link link, Preview preview) {
        if (preview.records() == 0) {
            return app.getString(R.string.terms_spent);
        }
        return app.getString(
                R.string.terms_budget,
                StudyText.number(link.epsilon()),
                preview.records(),
                StudyText.number(preview.totalEpsilon()),
                StudyText.number(preview.largest()),
                StudyText.number(preview.recordError()),
                StudyText.number(preview.personError()),
                EXAMPLE_COHORT,
                StudyText.number(preview.cohortError(EXAMPLE_COHORT)));
    }

    private static int level(Link link) {
        switch (link.level()) {
            case ORDERED:
                return R.string.terms_ordered;
            case UNORDERED:
                return R.string.terms_unordered;
            case CHANGE:
                return R.string.terms_change;
            case MEASURES:
                return R.string.terms_measures;
            default:
                return R.string.terms_pooled;
        }
    }

    private static String duration(int seconds) {
        Measure measure = seconds % 60 == 0
                ? new Measure(seconds / 60, MeasureUnit.MINUTE)
                : new Measure(seconds, MeasureUnit.SECOND);
        return MeasureFormat.getInstance(Locale.ENGLISH, MeasureFormat.FormatWidth.WIDE).formatMeasures(measure);
    }
}
