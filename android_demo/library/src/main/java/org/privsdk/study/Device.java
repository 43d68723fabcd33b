package org.privsdk.study;

import com.google.gson.JsonObject;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Clock;
import java.time.Instant;
import java.time.LocalDate;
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
    private final Recorder recorder;
    private final Transport transport;

    /** The folder must be private and left out of backups: restoring an old ledger would refill the budget. */
    public Device(Path folder, Card card) {
        this(folder, card, Clock.systemDefaultZone());
    }

    public Device(Path folder, Card card, Clock clock) {
        this(new Store(folder), new VectorRecorder(card), Transport.HTTP, clock);
    }

    private Device(Store store, Recorder recorder, Transport transport, Clock clock) {
        this.store = store;
        this.recorder = recorder;
        this.transport = transport;
        this.clock = clock;
    }

    /** Returns a device for a study that follows change. Its folder also holds the baselines, which are voiceprints. */
    public static Device forChange(Path folder, Measures measures) {
        return forChange(folder, measures, Clock.systemDefaultZone());
    }

    /** The clock's zone gives the participant's local day. */
    public static Device forChange(Path folder, Measures measures, Clock clock) {
        return new Device(new Store(folder), new ChangeRecorder(measures), Transport.HTTP, clock);
    }

    /** Returns this device, with all its requests going through {@code transport}. */
    public Device through(Transport transport) {
        return new Device(store, recorder, transport, clock);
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
            return recorder.preview(link, epsilon, Math.max(0, budget - state.ledger.spent) / epsilon);
        });
    }

    /** Returns whether {@code link} is one of this device's participant, older or newer. */
    public boolean holds(Link link) {
        return store.transact(state -> isRenewal(state, link));
    }

    /** Returns whether listening under this link leaves other people out. That is settled at joining. */
    public boolean checksVoice(Link link, @Nullable Description description) {
        return store.transact(state -> isRenewal(state, link) ? state.voice != null : recorder.checksVoice(description));
    }

    /** Joins a study, which sends nothing. Or it renews the token, if the server accepts the new one. */
    public void enrol(Link link) {
        enrol(link, null);
    }

    /** The same, with what {@link Description#fetch} gave. Joining a study that follows change needs it. */
    public void enrol(Link link, @Nullable Description fetched) {
        requireModel(link);
        // Only the server can tell a newer link from an old one, which must not replace it.
        boolean isUnproven =
                fetched == null && store.transact(state -> isRenewal(state, link) && !state.link.token.equals(link.token));
        Description description = isUnproven ? Description.fetch(link, transport) : fetched;
        boolean withdrawing = store.transact(state -> {
            if (state.withdrawing) {
                // The old token may be revoked, and then only this one can finish the withdrawal.
                state.link = isRenewal(state, link) ? link : state.link;
                return true;
            }
            if (state.link != null && !isRenewal(state, link)) {
                throw new PrivsdkException("already enrolled in " + state.link.studyName() + "; leave or withdraw");
            }
            if (description != null) {
                state.describe(description);
            }
            if (state.link == null) {
                join(state, link, description);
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
        store.change(state -> {
            Link link = requireEnrolled(state);
            requireModel(link);
            recorder.requireNoiseFits(link);
            if (link.epsilon > 0 && perRecord > link.epsilon) {
                throw new PrivsdkException("the study allows an epsilon of " + link.epsilon() + " at most");
            }
            closePeriods(state);
            if (state.epsilon == 0) {
                queueBuffers(state);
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
        recorder.ofVectors().requireModel(features);
        double seconds = Math.max(0, Math.min(began.toEpochMilli() / 1000.0, RecordFormat.LAST_SECOND));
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
        ChangeRecorder change = recorder.ofChange();
        store.change(state -> closePeriods(state, seconds(began)));
        return store.transact(state -> {
            requireOpen(state, day(began));
            if (state.repeatsObstacle(task, session.reason(), day(began))) {
                return null;
            }
            if (task != null && session.reason() == null) {
                state.diary.noteDone(task, day(began), today());
            }
            return change.add(state, session, task, day(began), seconds(began), seconds(ended));
        });
    }

    /**
     * Begins unprompted listening that outlives a kill. It must end by {@code until}: the end of the local day, and
     * with noise of the period. What an earlier draft had saved is queued first.
     */
    public Draft beginListening(Instant began, Instant until) {
        Draft draft = new Draft(store, recorder.ofChange());
        store.change(state -> recorder.queueEnded(state, Long.MAX_VALUE));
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

    /** Queues the features that were added, and returns how many records that made. With noise, only ended periods. */
    public int flush() {
        return store.transact(state -> {
            closePeriods(state);
            if (state.epsilon == 0) {
                queueBuffers(state);
            }
            return state.outbox.size();
        });
    }

    /**
     * Returns, a line for each, the records that these features would become by themselves. It keeps and spends
     * nothing, so the text is for the participant's eyes only. Without an enrolment it shows the default level.
     */
    public String describe(Features features, @Nullable String task) {
        recorder.ofVectors().requireModel(features);
        requireTask(task);
        return store.transact(state -> recorder.ofVectors().describe(state, features, task, now()));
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
        return new Upload(store, transport, this::now, this::closePeriods, state).run();
    }

    /**
     * Reads the study's description again, as {@link #sync} does, and forgets a participant who has withdrawn on
     * another phone. It blocks. With noise it asks nothing, as the request's time could show when a task was done.
     *
     * @return false if this device is in no study, or no longer
     */
    public boolean refresh() {
        Link link = link();
        return link != null && (status().epsilon() > 0 || Upload.refresh(store, link, transport));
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
            state.formerLink = state.link.token.equals(newer.token) ? state.formerLink : state.link;
            state.link = newer;
            state.beginWithdrawal();
            return true;
        });
        if (!isHeld) {
            new Client(newer, transport).withdraw();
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
        double[][] rows = recorder.ofVectors().toRows(vectors);
        long firstHeard = (long) (began + (starts.length > 0 ? starts[0] : 0));
        // Committed by itself, so that a refusal below does not undo it.
        store.change(state -> closePeriods(state, firstHeard));
        store.change(state -> {
            LocalDate day = day(Instant.ofEpochSecond((long) began));
            requireOpen(state, day);
            if (rows.length > 0 || reason == null || !state.repeatsObstacle(task, reason.text(), day)) {
                recorder.ofVectors().add(state, rows, starts, reason, task, began, seconds);
                requireRoom(state, recorder.ofVectors().mostBytes(state));
            }
        });
    }

    private void join(State state, Link link, @Nullable Description description) {
        recorder.join(state, description);
        requireRunning(state, today());
        state.voice = recorder.checksVoice(description) ? new JsonObject() : null;
        if (link.epsilon > 0) {
            recorder.requireNoiseFits(link);
            state.epsilon = link.epsilon;
            state.ledger.budget = state.ledger.budgetUnder(link);
            state.ledger.begin(now(), link.periodSeconds());
        }
    }

    private void closePeriods(State state) throws IOException {
        closePeriods(state, now());
    }

    private void closePeriods(State state, long notAfter) throws IOException {
        // Do not throw if the app lacks the study's model: it must still send the queue, and withdraw.
        if (state.link == null || state.withdrawing || !recorder.serves(state.link)) {
            return;
        }
        recorder.queueEnded(state, Math.min(notAfter, now()));
        if (state.epsilon > 0) {
            long until = Math.min(notAfter, ClockCheck.closingTime(state, now()));
            long end = state.isFinished(today())
                    ? state.lastDay.plusDays(1).atStartOfDay(clock.getZone()).toEpochSecond()
                    : Long.MAX_VALUE;
            new Periods(state, store.queue).close(until, end, start -> recorder.noisy(state, start));
        }
    }

    /** Queues the vectors that wait without noise, although their periods have not ended. */
    private void queueBuffers(State state) {
        if (!state.buffers.isEmpty()) {
            requireModel(state.link);
            recorder.queueEnded(state, Long.MAX_VALUE);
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

    private static Link requireEnrolled(State state) {
        if (state.link == null || state.withdrawing) {
            throw new PrivsdkException("not enrolled in a study; enrol with its link");
        }
        return state.link;
    }

    private static boolean isRenewal(State state, Link link) {
        return state.link != null && state.link.identity().equals(link.identity());
    }

    private void requireModel(Link link) {
        if (!recorder.serves(link)) {
            throw new PrivsdkException("the study uses the model " + link.modelId() + " ("
                    + link.modelHash().substring(0, 12) + "), which this app lacks; ask the study for its app");
        }
    }

    private static void requireTask(@Nullable String task) {
        if (task != null && !RecordFormat.isTask(task)) {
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
        return RecordFormat.day(moment.atZone(clock.getZone()).toLocalDate());
    }

    static long seconds(Instant moment) {
        return Math.max(0, Math.min(moment.getEpochSecond(), RecordFormat.LAST_SECOND));
    }
}
