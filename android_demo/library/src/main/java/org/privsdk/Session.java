package org.privsdk;

import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The measures of one recording. They identify a voice, so they belong on the device. */
public final class Session {
    final MeasuresCard card;
    final float[] row;
    private final TaskKind task;
    private final Map<String, String> absent;
    private final @Nullable String reason;
    private final double secondsHeard;
    private final List<String> warnings;
    private final @Nullable Double othersShare;

    Session(
            MeasuresCard card,
            TaskKind task,
            float[] row,
            Map<String, String> absent,
            @Nullable String reason,
            double secondsHeard,
            List<String> warnings,
            @Nullable Double othersShare) {
        this.card = card;
        this.task = task;
        this.row = row;
        this.absent = Collections.unmodifiableMap(absent);
        this.reason = reason;
        this.secondsHeard = secondsHeard;
        this.warnings = Collections.unmodifiableList(warnings);
        this.othersShare = othersShare;
    }

    /** Returns this session as unusable, as when a call cut into it. Half a task is not like a whole one. */
    public Session because(Reason cause) {
        float[] none = row.clone();
        Arrays.fill(none, 0, card.names.size(), Float.NaN);
        Map<String, String> why = new LinkedHashMap<>();
        card.names.forEach(name -> why.put(name, cause.text()));
        return new Session(card, task, none, why, cause.text(), secondsHeard, warnings, othersShare);
    }

    public TaskKind task() {
        return task;
    }

    /** Returns every measure by name, with null where the task or the audio cannot give it. */
    public Map<String, @Nullable Double> values() {
        return Measures.byName(card.names, row, 0);
    }

    /** Returns why, for each measure that is null. */
    public Map<String, String> absent() {
        return absent;
    }

    /** Returns why the whole session cannot be used, or null. */
    public @Nullable String reason() {
        return reason;
    }

    /** Returns what is known of the room and the microphone. */
    public Map<String, @Nullable Double> conditions() {
        return Measures.byName(card.conditions, row, card.names.size());
    }

    public double secondsSpeech() {
        return row[row.length - 1];
    }

    public double secondsHeard() {
        return secondsHeard;
    }

    public List<String> warnings() {
        return warnings;
    }

    /** Returns how much of the speech was left out as another person's, or null if no voice was checked. */
    public @Nullable Double othersShare() {
        return othersShare;
    }

    public String measuresId() {
        return card.id;
    }
}
