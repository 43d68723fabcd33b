package org.privsdk.study;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.privsdk.PrivsdkException;

/** All that must change together, and so shares one file. Times are in seconds since 1970. */
final class State {
    private static final int FORMAT_VERSION = 6;
    private static final List<String> OBSTACLES = Arrays.asList("paused", "no permission", "microphone busy");

    final Ledger ledger = new Ledger();
    final List<PeriodBuffer> buffers = new ArrayList<>();
    /** The last save of a {@link Stretch} that is under way or was killed. It is in no record until it is settled. */
    @Nullable PeriodBuffer held;
    /** The id of that stretch. */
    @Nullable String heldBy;
    /** Records that are committed, and perhaps not yet in the queue's folder. */
    final List<JsonObject> outbox = new ArrayList<>();
    /** The number in the queue of the first record in the outbox. */
    long position;
    /** Whether the queue's folder has yet to be emptied. */
    boolean purging;

    long maxBytes = 50_000_000;
    /** Null if not enrolled. */
    Link link;
    /** In thousandths, or 0 without noise. */
    long epsilon;

    /** What the study last said of itself. A study of vectors can be joined without it. */
    @Nullable Description description;
    /** What the participant agreed to on this device. Its text is there only if they were shown it. */
    @Nullable Consent agreed;
    /** Whether the study has yet to be told of that. */
    boolean owesConsent;
    /** Null unless enrolled in a study that follows change. */
    Diary diary;
    /** What {@link OwnVoice} has learned, or null if this device does not check who speaks. */
    @Nullable JsonObject voice;
    /** Whether the study has said that it takes no new session. */
    boolean closed;
    /** Of the participant's time in the study, by their own calendar, or null. */
    @Nullable LocalDate lastDay;
    /** For each task and obstacle, the last local day on which the study was told of it. */
    JsonObject missed = new JsonObject();

    /** Null unless the participant has stopped. */
    @Nullable Stop stop;

    boolean withdrawing;
    /** The link in use before another was given to leave with. It is tried if the server refuses that one. */
    @Nullable Link formerLink;

    long lastContact;
    /** How far the clock was ahead of the server's at the last contact. */
    long clockError;

    long notBefore;
    long failures;

    /** Returns an empty buffer, which the state does not hold, if there is none. */
    PeriodBuffer find(long periodStart, @Nullable String task, int width) {
        for (PeriodBuffer buffer : buffers) {
            if (buffer.periodStart == periodStart && Objects.equals(buffer.task, task)) {
                return buffer;
            }
        }
        return new PeriodBuffer(periodStart, task, width);
    }

    /** The same, and holds it. */
    PeriodBuffer open(long periodStart, @Nullable String task, int width) {
        PeriodBuffer buffer = find(periodStart, task, width);
        if (!buffers.contains(buffer)) {
            buffers.add(buffer);
        }
        return buffer;
    }

    /** Counts what a stretch last saved as a recording that ended there. */
    void settleHeld() {
        if (held != null) {
            open(held.periodStart, null, held.total.length).append(held);
            held = null;
        }
    }

    /** The same, unless its stream may still be running, as {@code moment} lies in its period. */
    void settleHeldUnlessOpen(long moment) {
        if (held != null && (moment < held.periodStart || moment >= held.periodStart + link.periodSeconds())) {
            settleHeld();
        }
    }

    /** Returns whether {@code other} is a link of this device's participant, older or newer. */
    boolean holds(Link other) {
        return link != null && link.identity().equals(other.identity());
    }

    Link requireEnrolled() {
        if (link == null || withdrawing) {
            throw new PrivsdkException("not enrolled in a study; enrol with its link");
        }
        return link;
    }

    void requireUnstopped() {
        if (stop != null) {
            throw new PrivsdkException("you have stopped taking part, so nothing more is recorded");
        }
    }

    void requireRunning(LocalDate day) {
        requireUnstopped();
        if (isFinished(day) || closed) {
            throw new PrivsdkException(
                    isFinished(day) ? "you have finished the study: your last day was " + lastDay : Upload.CLOSED);
        }
    }

    boolean isFinished(LocalDate day) {
        return lastDay != null && day.isAfter(lastDay);
    }

    /** Returns whether the study has already been told that this kept the task from being recorded on that day. */
    boolean repeatsObstacle(@Nullable String task, @Nullable String reason, LocalDate day) {
        if (task == null || !OBSTACLES.contains(reason)) {
            return false;
        }
        boolean isRepeat = day.equals(Json.day(missed, reason + ": " + task));
        missed.addProperty(reason + ": " + task, day.toString());
        return isRepeat;
    }

    void describe(Description told) {
        description = told;
        closed = told.isClosed();
        lastDay = told.lastDay();
        if (told.stopped) {
            stop(Stop.TOLD);
        }
    }

    /** Stops at once and for good, and deletes the baselines and what is unsent. The link stays, to withdraw with. */
    void stop(Stop news) {
        if (stop == null) {
            erase();
        }
        stop = stop == Stop.TOLD ? stop : news;
    }

    /** The same, but the token stays only until the server has been told. */
    void beginWithdrawal() {
        erase();
        description = null;
        agreed = null;
        owesConsent = false;
        withdrawing = true;
    }

    /** Deletes the token too. The ledger stays. */
    void forget() {
        beginWithdrawal();
        link = formerLink = null;
        lastDay = null;
        stop = null;
        withdrawing = closed = false;
        epsilon = lastContact = clockError = failures = 0;
    }

    private void erase() {
        ledger.commit();
        buffers.clear();
        held = null;
        outbox.clear();
        diary = null;
        voice = null;
        missed = new JsonObject();
        purging = true;
        notBefore = 0;
    }

    static State fromJson(JsonObject fields) {
        long version = Json.whole(fields, "format_version", 1, Long.MAX_VALUE);
        Json.require(version <= FORMAT_VERSION, "its format is newer; upgrade privsdk");
        State state = new State();
        state.ledger.budget = Json.whole(fields, "budget");
        state.ledger.spent = Json.whole(fields, "spent");
        state.ledger.closedUntil = Json.whole(fields, "closed_until");
        for (JsonElement buffer : Json.array(fields, "sessions")) {
            state.buffers.add(PeriodBuffer.fromJson(Json.object(buffer)));
        }
        if (Json.has(fields, "held")) {
            state.held = PeriodBuffer.fromJson(Json.object(fields.get("held")));
            state.heldBy = Json.text(fields, "held_by");
        }
        for (JsonElement record : Json.array(fields, "outbox")) {
            state.outbox.add(Json.object(record));
        }
        state.position = Json.whole(fields, "position");
        state.purging = Json.flag(fields, "purging");
        state.maxBytes = Json.whole(fields, "max_bytes");
        state.link = Json.has(fields, "link") ? Link.parse(Json.text(fields, "link")) : null;
        state.formerLink = Json.has(fields, "former_link") ? Link.parse(Json.text(fields, "former_link")) : null;
        state.epsilon = Json.whole(fields, "epsilon");
        state.withdrawing = Json.flag(fields, "withdrawing");
        state.lastContact = Json.whole(fields, "last_contact");
        state.notBefore = Json.whole(fields, "not_before");
        state.failures = Json.whole(fields, "failures");
        state.diary = Json.has(fields, "diary") ? new Diary(Json.object(fields.get("diary")), version) : null;
        JsonObject holdsVoice = version < 4 && state.diary != null ? Json.object(fields.get("diary")) : fields;
        state.voice = Json.has(holdsVoice, "voice") ? Json.object(holdsVoice.get("voice")) : null;
        JsonObject holdsDescription = version < 5 && state.diary != null ? Json.object(fields.get("diary")) : fields;
        if (Json.has(holdsDescription, "description")) {
            state.description = new Description(Json.object(holdsDescription.get("description")));
        }
        state.agreed = Json.has(fields, "agreed") ? Consent.fromJson(Json.object(fields.get("agreed"))) : null;
        state.owesConsent = version >= 5 && Json.flag(fields, "owes_consent");
        state.stop = Json.has(fields, "stop") ? Stop.valueOf(Json.text(fields, "stop").toUpperCase(Locale.ROOT)) : null;
        state.closed = version >= 3 && Json.flag(fields, "closed");
        state.lastDay = Json.day(fields, "last_day");
        state.missed = version < 4 ? state.missed : Json.object(fields.get("missed"));
        if (version == 1) {
            // Version 1 did not note which of its queued records had been tried, so all count as sent.
            state.ledger.sentUntil = state.ledger.spent > 0 ? state.ledger.closedUntil : 0;
            state.ledger.confirmed = state.lastContact > 0;
            return state;
        }
        state.clockError = Json.whole(fields, "clock_error", Long.MIN_VALUE, Long.MAX_VALUE);
        state.ledger.sentUntil = Json.whole(fields, "sent_until");
        state.ledger.confirmed = Json.flag(fields, "confirmed");
        for (JsonElement element : Json.array(fields, "unsent")) {
            JsonObject debit = Json.object(element);
            state.ledger.unsent.add(new Ledger.Debit(Json.whole(debit, "position"), Json.whole(debit, "cost"),
                    Json.whole(debit, "start"), Json.whole(debit, "end")));
        }
        return state;
    }

    JsonObject toJson() {
        JsonArray open = new JsonArray();
        buffers.forEach(buffer -> open.add(buffer.toJson()));
        JsonArray records = new JsonArray();
        outbox.forEach(records::add);
        JsonArray unsent = new JsonArray();
        for (Ledger.Debit debit : ledger.unsent) {
            JsonObject entry = new JsonObject();
            entry.addProperty("position", debit.position);
            entry.addProperty("cost", debit.cost);
            entry.addProperty("start", debit.start);
            entry.addProperty("end", debit.end);
            unsent.add(entry);
        }
        JsonObject fields = new JsonObject();
        fields.addProperty("format_version", FORMAT_VERSION);
        fields.addProperty("budget", ledger.budget);
        fields.addProperty("spent", ledger.spent);
        fields.addProperty("closed_until", ledger.closedUntil);
        fields.addProperty("sent_until", ledger.sentUntil);
        fields.addProperty("confirmed", ledger.confirmed);
        fields.add("unsent", unsent);
        fields.add("sessions", open);
        fields.add("held", held == null ? null : held.toJson());
        fields.addProperty("held_by", held == null ? null : heldBy);
        fields.add("outbox", records);
        fields.addProperty("position", position);
        fields.addProperty("purging", purging);
        fields.addProperty("max_bytes", maxBytes);
        fields.addProperty("link", link == null ? null : link.text);
        fields.addProperty("former_link", formerLink == null ? null : formerLink.text);
        fields.addProperty("epsilon", epsilon);
        fields.add("description", description == null ? null : description.fields);
        fields.add("agreed", agreed == null ? null : agreed.toJson());
        fields.addProperty("owes_consent", owesConsent);
        fields.addProperty("stop", stop == null ? null : stop.name().toLowerCase(Locale.ROOT));
        fields.add("diary", diary == null ? null : diary.toJson());
        fields.add("voice", voice);
        fields.addProperty("closed", closed);
        fields.addProperty("last_day", lastDay == null ? null : lastDay.toString());
        fields.add("missed", missed);
        fields.addProperty("withdrawing", withdrawing);
        fields.addProperty("last_contact", lastContact);
        fields.addProperty("clock_error", clockError);
        fields.addProperty("not_before", notBefore);
        fields.addProperty("failures", failures);
        return fields;
    }
}
