package org.privsdk.study;

import com.google.gson.JsonObject;
import org.jspecify.annotations.Nullable;
import org.privsdk.PrivsdkException;

/** The terms on which a device takes part: joining, a new link, noise and withdrawal. {@link Device} documents each. */
final class Enrolment {
    private Enrolment() {}

    static @Nullable Preview preview(Intake intake, Link link) {
        intake.requireModel(link);
        return link.epsilon == 0 ? null : intake.store.transact(state -> {
            long epsilon = state.holds(link) ? state.epsilon : link.epsilon;
            long budget = state.holds(link) ? state.ledger.budget : state.ledger.budgetUnder(link);
            return intake.recorder.preview(link, epsilon, Math.max(0, budget - state.ledger.spent) / epsilon);
        });
    }

    static void enrol(Intake intake, Transport transport, Link link, @Nullable Description fetched) {
        intake.requireModel(link);
        // Only the server can tell a newer link from an old one, which must not replace it.
        boolean isUnproven = intake.store.transact(state -> state.holds(link) && !state.link.token.equals(link.token));
        Description description = fetched == null && isUnproven ? Description.fetch(link, transport) : fetched;
        boolean withdrawing = intake.store.transact(state -> {
            if (state.withdrawing) {
                // The old token may be revoked, and then only this one can finish the withdrawal.
                state.link = state.holds(link) ? link : state.link;
                return true;
            }
            if (state.link != null && !state.holds(link)) {
                throw new PrivsdkException("already enrolled in " + state.link.studyName() + "; leave or withdraw");
            }
            if (description != null) {
                state.describe(description);
            }
            if (state.link == null) {
                join(intake, state, link, description);
            }
            state.link = link;
            return false;
        });
        if (withdrawing) {
            throw new PrivsdkException("not enrolled, as a withdrawal is unfinished; connect to the internet, and "
                    + "then ask for a new link");
        }
    }

    static void setPrivacy(Intake intake, long epsilon, long budget) {
        intake.store.change(state -> {
            Link link = state.requireEnrolled();
            intake.requireModel(link);
            intake.recorder.requireNoiseFits(link);
            if (link.epsilon > 0 && epsilon > link.epsilon) {
                throw new PrivsdkException("the study allows an epsilon of " + link.epsilon() + " at most");
            }
            intake.flush(state);
            if (state.epsilon == 0) {
                state.ledger.begin(intake.now(), link.periodSeconds());
            }
            state.epsilon = epsilon;
            state.ledger.budget = budget;
        });
    }

    /** Returns false if the device does not hold this participant. */
    static boolean withdraw(State state, Link newer) {
        if (!state.holds(newer)) {
            return false;
        }
        state.formerLink = state.link.token.equals(newer.token) ? state.formerLink : state.link;
        state.link = newer;
        state.beginWithdrawal();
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
