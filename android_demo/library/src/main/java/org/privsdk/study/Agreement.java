package org.privsdk.study;

import com.google.gson.JsonObject;
import java.io.IOException;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/** What the participant agreed to on this device, and telling the study of it. Uploads never depend on that. */
final class Agreement {
    private Agreement() {}

    /** {@code shown} is the form's text, if the participant was shown it. */
    static void note(State state, Link link, @Nullable String shown, long now) {
        Consent before = state.agreed;
        boolean isSame = before != null && before.version().equals(link.consentVersion());
        if (!isSame || before.text() == null && shown != null) {
            state.agreed = new Consent(link.consentVersion(), shown, Instant.ofEpochSecond(now));
            state.owesConsent = true;
        }
    }

    /** Prefers the server's time of agreement, which may be from another phone. */
    static @Nullable Consent toRead(State state) {
        Consent own = state.agreed;
        Consent study = state.description == null ? null : state.description.consent();
        if (own == null || study == null || !own.version().equals(study.version())) {
            return own == null ? study : own;
        }
        return new Consent(own.version(), study.text(), study.agreedAt() == null ? own.agreedAt() : study.agreedAt());
    }

    /** An older server records no consent. */
    static boolean isOwed(State state) {
        return state.owesConsent && state.description != null && state.description.consent() != null;
    }

    /** It blocks. Without an answer, the next upload tries again. */
    static void tell(Store store, Transport transport) {
        State before = store.transact(state -> state);
        if (!isOwed(before)) {
            return;
        }
        JsonObject body = before.agreed.toJson();
        body.addProperty("with_text", !body.remove("text").isJsonNull());
        try {
            Response response = new Client(before.link, transport).post("consent", body.toString(), null);
            if (response.status() == 204 || response.lacksRoute() || response.says(400, "invalid_request")
                    || response.says(409, "wrong_consent")) {
                store.change(state -> {
                    if (state.owesConsent && before.agreed.toJson().equals(state.agreed.toJson())) {
                        state.owesConsent = false;
                    }
                });
            }
        } catch (IOException noAnswer) {
            return;
        }
    }
}
