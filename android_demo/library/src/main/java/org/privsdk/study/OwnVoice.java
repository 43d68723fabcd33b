package org.privsdk.study;

import com.google.gson.Gson;
import com.google.gson.JsonObject;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.privsdk.PrivsdkException;
import org.privsdk.SpeakerModel;
import org.privsdk.Voice;

/** The participant's voice, which a study that listens learns from their first spoken tasks. It is never sent. */
public final class OwnVoice {
    private static final String EMBEDDINGS = "embeddings";
    private static final String VOICE = "voice";

    private final Store store;

    OwnVoice(Store store) {
        this.store = store;
    }

    /** Returns whether {@link #learn} still needs recordings, of tasks that {@code Measures.isTalk}. */
    public boolean isLearning() {
        JsonObject stored = store.transact(state -> state.voice);
        return stored != null && !stored.has(VOICE);
    }

    /** Adds a usable task's speech. Returns false, and starts again, if all of it sounds like two people. */
    public boolean learn(SpeakerModel model, List<float[]> heard) {
        return store.transact(state -> {
            JsonObject stored = state.voice;
            if (stored == null || stored.has(VOICE)) {
                return true;
            }
            List<float[]> embeddings = new ArrayList<>();
            if (stored.has(EMBEDDINGS)) {
                embeddings.addAll(Arrays.asList(new Gson().fromJson(stored.remove(EMBEDDINGS), float[][].class)));
            }
            embeddings.addAll(heard);
            if (Voice.secondsOf(embeddings) < Voice.MIN_SECONDS) {
                stored.add(EMBEDDINGS, new Gson().toJsonTree(embeddings));
                return true;
            }
            try {
                stored.add(VOICE, Json.parse(Voice.enrol(model, embeddings).toJson()));
                return true;
            } catch (PrivsdkException twoPeople) {
                return false;
            }
        });
    }

    /** Returns the voice to listen for, or null in a study without the check. It throws until the voice is known. */
    public @Nullable Voice forListening(SpeakerModel model) {
        JsonObject stored = store.transact(state -> state.voice);
        if (stored != null && !stored.has(VOICE)) {
            throw new PrivsdkException("listening waits until this phone knows your voice; first do a spoken task");
        }
        return stored == null ? null : Voice.parse(model, stored.get(VOICE).toString());
    }
}
