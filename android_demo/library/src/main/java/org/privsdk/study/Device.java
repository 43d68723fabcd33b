package org.privsdk.study;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Clock;
import java.time.Instant;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.privsdk.Card;
import org.privsdk.Features;
import org.privsdk.Measures;
import org.privsdk.PrivsdkException;
import org.privsdk.Reason;
import org.privsdk.Session;

/**
 * One participant's device: it takes features, and queues and uploads what the study may have of them.
 * Each change is on disk when its call returns. Threads and processes may share a folder.
 */
public final class Device {
    private final Store store;
    private final Clock clock;
    // A device has one of the two, and so serves one kind of study. Either can upload and withdraw from any.
    private final @Nullable Card card;
    private final @Nullable Measures measures;

    /** The folder must be private and left out of backups: restoring an old ledger would refill the budget. */
    public Device(Path folder, Card card) {
        this(folder, card, Clock.systemDefaultZone());
    }

    public Device(Path folder, Card card, Clock clock) {
        this(folder, card, null, clock);
    }

    private Device(Path folder, @Nullable Card card, @Nullable Measures measures, Clock clock) {
        this.store = new Store(folder);
        this.card = card;
        this.measures = measures;
        this.clock = clock;
    }

    /** Returns a device for a study that follows change. Its folder also holds the baselines, which are voiceprints. */
    public static Device forChange(Path folder, Measures measures) {
        return forChange(folder, measures, Clock.systemDefaultZone());
    }

    /** The clock's zone gives the participant's local day. */
    public static Device forChange(Path folder, Measures measures, Clock clock) {
        return new Device(folder, null, measures, clock);
    }

    /** Returns null if not enrolled. */
    public @Nullable Link link() {
        return store.transact(state -> state.link);
    }

    public OwnVoice voice() {
        return new OwnVoice(store);
    }

    public Status status() {
        return store.transact(state -> new Status(state, store.queue, now(), today()));
    }

    /** Returns what joining would cost, given what this device has spent, or null if the study adds no noise. */
    public @Nullable Preview preview(Link link) {
        requireModel(link);
        return link.epsilon == 0 ? null : store.transact(state -> {
            long epsilon = isRenewal(state, link) ? state.epsilon : link.epsilon;
            long budget = isRenewal(state, link) ? state.ledger.budget : state.ledger.budgetUnder(link);
            long records = Math.max(0, budget - state.ledger.spent) / epsilon;
            if (card == null) {
                return new Preview(epsilon, records, link.clip, link.clip);
            }
            Card.Sealing sealing = Coding.requireSealing(card);
            return new Preview(epsilon, records, Coding.largest(sealing), link.clip(sealing));
        });
    }

    /** Returns whether {@code link} is one of this device's participant, older or newer. */
    public boolean holds(Link link) {
        return store.transact(state -> isRenewal(state, link));
    }

    /** Joins a study, or renews the token. Nothing is sent. */
    public void enrol(Link link) {
        enrol(link, null);
    }

    /** The same, with what {@link Description#fetch} gave. Joining a study that follows change needs it. */
    public void enrol(Link link, @Nullable Description description) {
        requireModel(link);
        boolean withdrawing = store.transact(state -> {
            if (state.withdrawing) {
                // The old token may be revoked, and then only this one can finish the withdrawal.
                state.link = isRenewal(state, link) ? link : state.link;
                return true;
            }
            if (state.link != null && !isRenewal(state, link)) {
                throw new PrivsdkException("already enrolled in " + state.link.studyName() + "; leave or withdraw");
            }
            if (state.link == null && link.level().followsChange()) {
                if (description == null) {
                    throw new PrivsdkException("this study follows change; fetch its description, and enrol with that");
                }
                state.diary = new Diary(description);
            }
            if (description != null) {
                state.describe(description);
            }
            if (state.link == null) {
                requireRunning(state, today());
            }
            if (state.link == null && link.epsilon > 0) {
                requireRoomForNoise();
                state.epsilon = link.epsilon;
                state.ledger.budget = state.ledger.budgetUnder(link);
                state.ledger.begin(now(), link.periodSeconds());
            }
            state.link = link;
            return false;
        });
        if (withdrawing) {
            throw new PrivsdkException("not enrolled, as a withdrawal is unfinished; connect to the internet, and "
                    + "then ask for a new link");
        }
    }

    /** Adds noise, or more noise than the study asks for, and sets the most epsilon to spend in all. */
    public void setPrivacy(double epsilon, double budget) {
        long perRecord;
        long total;
        try {
            perRecord = Noise.epsilon(epsilon);
            total = Noise.budget(budget);
        } catch (IllegalArgumentException error) {
            throw new PrivsdkException(error.getMessage(), error);
        }
        requireRoomForNoise();
        store.change(state -> {
            Link link = requireEnrolled(state);
            if (link.epsilon == 0 && link.level().followsChange()) {
                throw new PrivsdkException("a study that follows change takes noise only if it asks for it");
            }
            if (link.epsilon > 0 && perRecord > link.epsilon) {
                throw new PrivsdkException("the study allows an epsilon of " + link.epsilon() + " at most");
            }
            closePeriods(state);
            if (state.epsilon == 0) {
                releaseBefore(state, Long.MAX_VALUE);
                state.ledger.begin(now(), link.periodSeconds());
            }
            state.epsilon = perRecord;
            state.ledger.budget = total;
        });
    }

    /** Sets from how many bytes the queue is full. At first it is 50 MB. */
    public void setMaxQueueBytes(long bytes) {
        if (bytes < 1 || bytes > 100_000_000_000L) {
            throw new PrivsdkException("the queue's limit must be from 1 byte to 100 GB");
        }
        store.change(state -> state.maxBytes = bytes);
    }

    /** Throws if {@link #add} would refuse any features now. Call it before opening the microphone. */
    public void check() {
        store.change(this::closePeriods);
        store.change(state -> requireOpen(state, today()));
    }

    /**
     * Keeps the features of a recording that has just ended, for a task that may be null. Give it empty ones too.
     *
     * @throws QueueFullException if there is no room
     * @throws BudgetSpentException if no more records with noise may be made
     */
    public void add(Features features, @Nullable String task) {
        add(features, task, clock.instant().minusMillis(Math.round(features.secondsHeard() * 1000)));
    }

    /**
     * Keeps each window for the period in which it was heard, counting from when its stream {@code began}. With noise,
     * a recording of up to ten minutes counts only until its first period ends, because the detector remembers
     * earlier audio. A longer stream is only split, so start a new one for each period.
     */
    public void add(Features features, @Nullable String task, Instant began) {
        requireModel(features);
        double seconds = Math.max(0, Math.min(began.toEpochMilli() / 1000.0, Record.LAST_SECOND));
        add(features.vectors(), features.starts(), features.reason(), task, seconds, features.secondsHeard());
    }

    /**
     * Takes the session of a recording that has just ended, for a task's name, or null for unprompted listening. It
     * fills that task's baseline, or is compared with it. Give it unusable ones too.
     *
     * @return the record that was queued, for the participant's eyes, or null in a study with noise, or if it
     *     only repeats why the microphone gave that task nothing today
     */
    public @Nullable String addSession(Session session, @Nullable String task) {
        Instant now = clock.instant();
        return addSession(session, task, now.minusMillis(Math.round(session.secondsHeard() * 1000)), now);
    }

    /** The same, for the local day on which it {@code began}. With noise, one that spans two periods counts in neither. */
    public @Nullable String addSession(Session session, @Nullable String task, Instant began, Instant ended) {
        requireTask(task);
        requireMeasures();
        store.change(state -> closePeriods(state, seconds(began)));
        return store.transact(state -> {
            requireOpen(state, day(began));
            if (state.repeatsObstacle(task, session.reason(), day(began))) {
                return null;
            }
            if (task != null && session.reason() == null) {
                state.diary.noteDone(task, day(began), today());
            }
            return new ChangeRecords(measures).add(state, session, task, day(began), seconds(began), seconds(ended));
        });
    }

    /**
     * Begins unprompted listening that outlives a kill. It must end by {@code until}: the end of the local day, and
     * with noise of the period. What an earlier draft had saved is queued first.
     */
    public Draft beginListening(Instant began, Instant until) {
        requireMeasures();
        store.change(state -> Draft.queue(state, measures, Long.MAX_VALUE));
        Draft draft = new Draft(store, measures);
        store.change(state -> {
            requireOpen(state, day(began));
            draft.begin(state, day(began), seconds(began), seconds(until));
        });
        return draft;
    }

    /** Returns what the study last said of itself, or null unless this device is in one that follows change. */
    public @Nullable Description description() {
        return store.transact(state -> state.diary == null ? null : state.diary.description);
    }

    /** Returns the study's tasks that have had no usable session for as many local days as it asks. */
    public List<Task> dueTasks() {
        return store.transact(state -> state.diary == null || state.closed || state.isFinished(today())
                ? Collections.emptyList()
                : state.diary.description.tasks().stream()
                        .filter(task -> state.diary.isDue(task, today()))
                        .collect(Collectors.toList()));
    }

    /** Ends the listening session, and returns how many records that queued. Noise waits for its period to end. */
    public int flush() {
        return store.transact(state -> {
            closePeriods(state);
            if (state.epsilon == 0) {
                releaseBefore(state, Long.MAX_VALUE);
            }
            return state.outbox.size();
        });
    }

    /**
     * Returns, a line for each, the records that these features would become by themselves. It keeps and spends
     * nothing, so the text is for the participant's eyes only. Without an enrolment it shows the default level.
     */
    public String describe(Features features, @Nullable String task) {
        requireModel(features);
        requireTask(task);
        return store.transact(state -> new WindowRecords(card).describe(state, features, task, now()));
    }

    /**
     * Sends ended periods and the queue, a due heartbeat or a withdrawal. It blocks, and never sleeps. Interrupting
     * its thread ends it at once with {@code RETRY}, and loses nothing.
     */
    public Sync sync() {
        return sync(DeviceState.ACTIVE);
    }

    /** The same, and tells the study why there may be no data. */
    public Sync sync(DeviceState state) {
        return new Upload(store, this::now, this::closePeriods, state).run();
    }

    /**
     * Reads the study's description again, as {@link #sync} does, and forgets a participant who has withdrawn on
     * another phone. It blocks. With noise it asks nothing, as the time could tell when a task was done.
     *
     * @return false if this device is in no study, or no longer
     */
    public boolean refresh() {
        Link link = link();
        return link != null && (status().epsilon() > 0 || Upload.refresh(store, link));
    }

    /**
     * Withdraws with a link whose consent form need not be agreed to. If this device {@link #holds} it, that is
     * {@link #withdraw()} with its token. Otherwise it blocks, and tells the server at once.
     */
    public void withdraw(Link newer) {
        boolean isHeld = store.transact(state -> {
            if (!isRenewal(state, newer)) {
                return false;
            }
            state.link = newer;
            state.beginWithdrawal();
            return true;
        });
        if (!isHeld) {
            Answer.withdraw(newer);
        }
    }

    /** Stops recording and deletes what is unsent, at once. The next {@link #sync} has the server delete the rest. */
    public void withdraw() {
        store.change(state -> {
            if (state.link != null) {
                state.beginWithdrawal();
            }
        });
    }

    /** Forgets the study without telling it. It keeps what it has; what is unsent is deleted. */
    public void leave() {
        store.change(State::forget);
    }

    public void retryRejected() {
        store.change(state -> store.queue.delete("*.rejected"));
    }

    public void discardRejected() {
        store.change(state -> {
            for (Path file : store.queue.rejected().keySet()) {
                store.queue.remove(file);
            }
        });
    }

    void add(float[][] vectors, double[] starts, @Nullable Reason reason, @Nullable String task, double began,
            double seconds) {
        requireTask(task);
        double[][] rows = Coding.toRows(vectors, card);
        long firstHeard = (long) (began + (starts.length > 0 ? starts[0] : 0));
        // Committed by itself, so that a refusal below does not undo it.
        store.change(state -> closePeriods(state, firstHeard));
        store.change(state -> {
            LocalDate day = day(Instant.ofEpochSecond((long) began));
            requireOpen(state, day);
            if (rows.length > 0 || reason == null || !state.repeatsObstacle(task, reason.text(), day)) {
                WindowRecords records = new WindowRecords(card);
                records.add(state, rows, starts, reason, task, began, seconds);
                requireRoom(state, records.mostBytes(state));
            }
        });
    }

    private void closePeriods(State state) throws IOException {
        closePeriods(state, now());
    }

    private void closePeriods(State state, long notAfter) throws IOException {
        // With another model in the app, what is queued can still be sent, and the participant can withdraw.
        if (state.link == null || state.withdrawing || !serves(state.link)) {
            return;
        }
        if (measures != null) {
            Draft.queue(state, measures, Math.min(notAfter, now()));
        }
        if (state.epsilon == 0) {
            long until = Math.min(notAfter, now());
            releaseBefore(state, until - until % state.link.periodSeconds());
        } else {
            long until = Math.min(notAfter, ClockCheck.closingTime(state, now()));
            long end = state.isFinished(today())
                    ? state.lastDay.plusDays(1).atStartOfDay(clock.getZone()).toEpochSecond()
                    : Long.MAX_VALUE;
            new Periods(state, store.queue).close(until, end, start -> card == null
                    ? new ChangeRecords(measures).noisy(state, start)
                    : new WindowRecords(card).noisy(state, start));
        }
    }

    private void releaseBefore(State state, long moment) {
        for (WindowSession session : new ArrayList<>(state.sessions)) {
            if (session.periodStart < moment) {
                requireModel(state.link);
                new WindowRecords(card).release(state, session);
            }
        }
    }

    private void requireOpen(State state, LocalDate day) throws IOException {
        requireModel(requireEnrolled(state));
        requireRunning(state, day);
        if (state.epsilon > 0) {
            state.ledger.require(state.epsilon);
        }
        requireRoom(state, 1);
    }

    private void requireRoom(State state, long moreBytes) throws IOException {
        if (store.queue.sizeBytes() + moreBytes > state.maxBytes) {
            throw new QueueFullException("the queue is full; upload it, or discard the rejected records");
        }
    }

    private static void requireRunning(State state, LocalDate day) {
        if (state.isFinished(day)) {
            throw new PrivsdkException("you have finished the study: your last day was " + state.lastDay);
        }
        if (state.closed) {
            throw new PrivsdkException(Upload.CLOSED);
        }
    }

    private void requireMeasures() {
        if (measures == null) {
            throw new PrivsdkException("this device takes features; make one for sessions with Device.forChange");
        }
    }

    private static Link requireEnrolled(State state) {
        if (state.link == null || state.withdrawing) {
            throw new PrivsdkException("not enrolled in a study; enrol with its link");
        }
        return state.link;
    }

    private static boolean isRenewal(State state, Link link) {
        return state.link != null && state.link.identity().equals(link.identity());
    }

    private boolean serves(Link link) {
        return card == null ? link.pins(measures) : link.pins(card);
    }

    private void requireRoomForNoise() {
        if (card != null) {
            Coding.requireSealing(card);
        }
    }

    private void requireModel(Link link) {
        if (!serves(link)) {
            throw new PrivsdkException("the study uses the model " + link.modelId() + " ("
                    + link.modelHash().substring(0, 12) + "), which this app lacks; ask the study for its app");
        }
    }

    private void requireModel(Features features) {
        if (card == null) {
            throw new PrivsdkException("this device follows change, and takes sessions; use addSession");
        }
        if (!features.modelId().equals(card.id()) || !features.modelHash().equals(card.hash())) {
            throw new PrivsdkException("these features come from another model; extract with " + card.id());
        }
    }

    private static void requireTask(@Nullable String task) {
        if (task != null && !Record.isTask(task)) {
            throw new PrivsdkException("the task is invalid; give 1 to 64 printable characters, or null");
        }
    }

    private long now() {
        return seconds(clock.instant());
    }

    private LocalDate today() {
        return day(clock.instant());
    }

    private LocalDate day(Instant moment) {
        return ChangeFormat.day(moment.atZone(clock.getZone()).toLocalDate());
    }

    static long seconds(Instant moment) {
        return Math.max(0, Math.min(moment.getEpochSecond(), Record.LAST_SECOND));
    }
}
