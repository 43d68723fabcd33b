package org.privsdk;

import java.util.Locale;

/** What the person was asked to do. Each kind gives its own measures, and needs its own baseline. */
public enum TaskKind {
    READING,
    SPEECH,
    VOWEL;

    /** Returns the spelling that Python and the server use. */
    public String text() {
        return name().toLowerCase(Locale.ROOT);
    }

    Tensor vowelFlag() {
        return Tensor.of(this == VOWEL ? 1 : 0);
    }
}
