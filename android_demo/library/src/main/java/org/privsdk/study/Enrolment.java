package org.privsdk.study;

import com.google.gson.JsonObject;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.privsdk.PrivsdkException;

/** The terms on which a device takes part: joining, a new link, noise and leaving. {@link Device} documents each. */
final class Enrolment {
    private Enrolment() {}

    static @Nullable Preview preview(Intake intake, Link link) {
        return link.epsilon == 0 ? null : intake.store.transact(state -> {
            intake.requireModel(link, null);
            long epsilon = state.holds(link) ? state.epsilon : link.epsilon;
            long budget = state.holds(link) ? state.ledger.budget : state.ledger.budgetUnder(link);
            return intake.recorder.preview(link, epsilon, Math.max(0, budget - state.ledger.spent) / epsilon);
        });
    }

    static @Nullable Description fetchDescription(Intake intake, Transport transport, Link link) {
        Description fetched = null;
        try {
            fetched = Description.fetch(link, transport);
        } catch (PrivsdkException error) {
            // Only the server can say that a held participant's link was not replaced.
            if (link.level().followsChange() || error instanceof Refused || intake.store.transact(state -> state.holds(link))) {
                throw error;
            }
        }
        intake.requireModel(link, fetched);
        return fetched == null ? null : intake.recorder.resolve(link, fetched);
    }

    static void enrol(Intake intake, Transport transport, Link link, @Nullable Description fetched, boolean showedForm) {
        // Only the server can tell a newer link from an old one, which must not replace it.
        boolean isUnproven = intake.store.transact(state -> state.holds(link) && !state.link.token.equals(link.token));
        Description description = fetched == null && isUnproven ? Description.fetch(link, transport) : fetched;
        boolean withdrawing = intake.store.transact(state -> {
            if (state.withdrawing) {
                // The old token may be revoked, and then only this one can finish the withdrawal.
                state.link = state.holds(link) ? link : state.link;
                return true;
            }
            if (state.stop != null && state.stop != Stop.PENDING && !state.holds(link)) {
                state.forget();
            }
            if (state.link != null && !state.holds(link)) {
                throw new PrivsdkException("already enrolled in " + state.link.studyName() + "; leave or withdraw");
            }
            if (description != null) {
                state.describe(description);
            }
            intake.requireModel(link, state.description);
            if (state.link == null) {
                join(intake, state, link, description == null ? null : intake.recorder.resolve(link, description));
            }
            state.requireUnstopped();
            Consent form = showedForm && description != null ? description.consent() : null;
            Agreement.note(state, link, form == null ? null : form.text(), intake.now());
            state.link = link;
            return false;
        });
        if (withdrawing) {
            throw new PrivsdkException("not enrolled, as a withdrawal is unfinished; connect to the internet, and "
                    + "then ask for a new link");
        }
        Agreement.tell(intake.store, transport);
    }

    static void setPrivacy(Intake intake, long epsilon, long budget) {
        intake.store.change(state -> {
            Link link = state.requireEnrolled();
            intake.requireModel(link, state.description);
            intake.recorder.requireNoiseFits(link);
            if (link.epsilon > 0 && epsilon > link.epsilon) {
                throw new PrivsdkException("the study allows an epsilon of " + link.epsilon() + " at most");
            }
            // A period with noise may keep no windows, so what was held goes with the rest.
            state.settleHeld();
            intake.flush(state);
            if (state.epsilon == 0) {
                state.ledger.begin(intake.now(), link.periodSeconds());
            }
            state.epsilon = epsilon;
            state.ledger.budget = budget;
        });
    }

    /** Begins to stop or to withdraw. Returns false if the device does not hold this participant. */
    static boolean leave(State state, Link newer, Consumer<State> begin) {
        if (!state.holds(newer)) {
            return false;
        }
        state.formerLink = state.link.token.equals(newer.token) ? state.formerLink : state.link;
        state.link = newer;
        begin.accept(state);
        return true;
    }

    private static void join(Intake intake, State state, Link link, @Nullable Description description) {
        intake.recorder.join(state, description);
        state.requireRunning(intake.today());
        state.voice = intake.recorder.checksVoice(description) ? new JsonObject() : null;
        if (link.epsilon > 0) {
            intake.recorder.requireNoiseFits(link);
            state.epsilon = link.epsilon;
            state.ledger.budget = state.ledger.budgetUnder(link);
            state.ledger.begin(intake.now(), link.periodSeconds());
        }
    }
}
