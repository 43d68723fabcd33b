package org.privsdk.study;

import com.google.gson.JsonObject;
import org.jspecify.annotations.Nullable;
import org.privsdk.PrivsdkException;

/** All that differs between the kinds of study. Its methods run inside the store's transaction. */
interface Recorder {
    /** Returns whether the link is for this kind of study, and the app has a model that the study takes. */
    boolean serves(Link link, @Nullable Description description);

    /** Returns the study as this app takes part in it. */
    default Description resolve(Link link, Description description) {
        return description;
    }

    /** Sets up what a device that is new to the study keeps. */
    void join(State state, @Nullable Description description);

    /** Returns whether a device that joins now leaves other people's speech out of its listening. */
    boolean checksVoice(@Nullable Description description);

    /** Throws unless records for this link can take noise. */
    void requireNoiseFits(Link link);

    Preview preview(Link link, long epsilon, long records);

    /** Queues what waits only for its day or period to end, if that ends by {@code moment}. */
    void queueEnded(State state, long moment);

    /** Returns a period's record with noise. */
    JsonObject noisy(State state, long periodStart);

    default VectorRecorder ofVectors() {
        throw new PrivsdkException("this device follows change, and takes sessions; use addSession");
    }

    default ChangeRecorder ofChange() {
        throw new PrivsdkException("this device takes features; make one for sessions with Device.forChange");
    }
}
