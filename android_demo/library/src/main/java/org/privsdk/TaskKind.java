package org.privsdk;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * What the person was asked to do. Each kind gives its own measures, and needs its own baseline. The measures' card
 * says which kinds there are: see {@link Measures#kinds}. Kinds of one name are the same object.
 */
public final class TaskKind {
    private static final Map<String, TaskKind> BY_NAME = new ConcurrentHashMap<>();

    public static final TaskKind READING = of("reading");
    public static final TaskKind SPEECH = of("speech");
    public static final TaskKind VOWEL = of("vowel");
    public static final TaskKind SYLLABLES = of("syllables");

    private final String text;

    private TaskKind(String text) {
        this.text = text;
    }

    /** Takes the spelling that Python and the server use. */
    public static TaskKind of(String text) {
        return BY_NAME.computeIfAbsent(text, TaskKind::new);
    }

    public String text() {
        return text;
    }

    @Override
    public String toString() {
        return text;
    }
}
