package org.privsdk.study;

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
    private final Intake intake;
    private final Transport transport;

    /** The folder must be private and left out of backups: restoring an old ledger would refill the budget. */
    public Device(Path folder, Card card) {
        this(folder, card, Clock.systemDefaultZone());
    }

    public Device(Path folder, Card card, Clock clock) {
        this(new Intake(new Store(folder), new VectorRecorder(card), clock), Transport.HTTP);
    }

    private Device(Intake intake, Transport transport) {
        this.intake = intake;
        this.transport = transport;
        store = intake.store;
    }

    /** Returns a device for a study that follows change. Its folder also holds the baselines, which are voiceprints. */
    public static Device forChange(Path folder, Measures measures) {
        return forChange(folder, measures, Clock.systemDefaultZone());
    }

    /** The clock's zone gives the participant's local day. */
    public static Device forChange(Path folder, Measures measures, Clock clock) {
        return new Device(new Intake(new Store(folder), new ChangeRecorder(measures), clock), Transport.HTTP);
    }

    /** Returns this device, with all its requests going through {@code transport}. */
    public Device through(Transport transport) {
        return new Device(intake, transport);
    }

    /** Returns null if not enrolled. */
    public @Nullable Link link() {
        return store.transact(state -> state.link);
    }

    public OwnVoice voice() {
        return new OwnVoice(store);
    }

    public Status status() {
        return store.transact(state -> new Status(state, store.queue, intake.now(), intake.today()));
    }

    /** Returns what joining would cost, given what this device has spent, or null if the study adds no noise. */
    public @Nullable Preview preview(Link link) {
        return Enrolment.preview(intake, link);
    }

    /** Returns whether {@code link} is one of this device's participant, older or newer. */
    public boolean holds(Link link) {
        return store.transact(state -> state.holds(link));
    }

    /** Returns whether listening under this link leaves other people out. That is settled at joining. */
    public boolean checksVoice(Link link, @Nullable Description description) {
        return store.transact(state -> state.holds(link) ? state.voice != null : intake.recorder.checksVoice(description));
    }

    /**
     * Asks the link's server, and returns its description with the tasks and the measures that this app would use. A
     * study of vectors can be joined without one, so that gives null if its server cannot be reached.
     */
    public @Nullable Description fetchDescription(Link link) {
        return Enrolment.fetchDescription(intake, transport, link);
    }

    /** Joins a study, which sends nothing. Or it renews the token, if the server accepts the new one. */
    public void enrol(Link link) {
        enrol(link, null);
    }

    /**
     * The same, with what {@link Description#fetch} gave. Joining a study that follows change needs it. The
     * study is told that the participant has agreed, now or with the next upload.
     */
    public void enrol(Link link, @Nullable Description fetched) {
        Enrolment.enrol(intake, transport, link, fetched, false);
    }

    /** The same, and the study also learns that the participant was shown the text of {@link Description#consent}. */
    public void enrolHavingShown(Link link, Description shown) {
        Enrolment.enrol(intake, transport, link, shown, true);
    }

    /** Returns the form that the participant agreed to, so that they can read it again, or null. */
    public @Nullable Consent consent() {
        return store.transact(Agreement::toRead);
    }

    /** Adds noise, or more noise than the study asks for, and sets the most epsilon to spend in all. */
    public void setPrivacy(double epsilon, double budget) {
        try {
            Enrolment.setPrivacy(intake, Noise.epsilon(epsilon), Noise.budget(budget));
        } catch (IllegalArgumentException error) {
            throw new PrivsdkException(error.getMessage(), error);
        }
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
        intake.take(intake.clock.instant(), intake.today(), state -> null);
    }

    /**
     * Keeps the features of a recording that has just ended, for a task that may be null. Give it empty ones too.
     * Of features that are {@linkplain Features#isTooNoisy too noisy}, only that reason is kept.
     *
     * @throws QueueFullException if there is no room
     * @throws BudgetSpentException if no more records with noise may be made
     */
    public void add(Features features, @Nullable String task) {
        add(features, task, intake.clock.instant().minusMillis(Math.round(features.secondsHeard() * 1000)));
    }

    /**
     * Keeps each window for the period in which it was heard, counting from when its stream {@code began}. With noise,
     * a recording of up to ten minutes counts only until its first period ends, because the detector remembers
     * earlier audio. A longer stream is only split, so start a new one for each period.
     */
    public void add(Features heard, @Nullable String task, Instant began) {
        Features features = intake.recorder.ofVectors().taken(heard);
        add(features.vectors(), features.starts(), features.reason(), task, RecordFormat.moment(began), features.secondsHeard());
    }

    /** Begins a stream of unprompted features that outlives a kill. It must end with the period in which it {@code began}. */
    public Stretch beginStretch(Instant began) {
        return new Stretch(intake, began);
    }

    /**
     * Takes the session of a recording that has just ended, for a task's name, or null for unprompted listening. It
     * fills that task's baseline, or is compared with it. Give it unusable ones too.
     *
     * @return the record that was queued, for the participant's eyes, or null in a study with noise, or if it
     *     only repeats why the microphone gave that task nothing today
     */
    public @Nullable String addSession(Session session, @Nullable String task) {
        Instant now = intake.clock.instant();
        return addSession(session, task, now.minusMillis(Math.round(session.secondsHeard() * 1000)), now);
    }

    /** The same, for the local day on which it {@code began}. With noise, one that spans two periods counts in neither. */
    public @Nullable String addSession(Session session, @Nullable String task, Instant began, Instant ended) {
        return add(session, task, began, ended, false);
    }

    /** The same, for a task that the participant chose to record again. If it is usable, it replaces that day's. */
    public @Nullable String redoSession(Session session, String task, Instant began, Instant ended) {
        return add(session, task, began, ended, true);
    }

    /**
     * Begins unprompted listening that outlives a kill. It must end by {@code until}: the end of the local day, and
     * with noise of the period. What an earlier draft had saved is queued first.
     */
    public Draft beginListening(Instant began, Instant until) {
        Draft draft = new Draft(store, intake.recorder.ofChange());
        store.change(state -> intake.recorder.queueEnded(state, Long.MAX_VALUE));
        LocalDate day = intake.day(began);
        return intake.take(began, day, state -> draft.begin(state, day, began, until));
    }

    /** Returns what the study last said of itself, with the tasks and the measures that this app uses, or null. */
    public @Nullable Description description() {
        return store.transact(state -> state.description == null ? null : intake.recorder.resolve(state.link, state.description));
    }

    /** Returns how many sessions a task's baseline has. */
    public int baselineFilled(Task task) {
        return store.transact(state -> state.diary == null ? 0 : intake.recorder.ofChange().filled(state, task.name()));
    }

    /** Returns whether a task had a usable session today, which {@link #redoSession} would replace. */
    public boolean isDoneToday(Task task) {
        return store.transact(state -> state.diary != null && intake.today().equals(Json.day(state.diary.lastDays, task.name())));
    }

    /** Returns the study's tasks that have had no usable session for as many local days as it asks. */
    public List<Task> dueTasks() {
        return store.transact(state -> state.diary == null || state.closed || state.isFinished(intake.today())
                ? Collections.emptyList()
                : intake.recorder.resolve(state.link, state.description).tasks().stream()
                        .filter(task -> state.diary.isDue(task, intake.today()))
                        .collect(Collectors.toList()));
    }

    /** Queues the features that were added, and returns how many records that made. With noise, only ended periods. */
    public int flush() {
        return store.transact(state -> {
            intake.flush(state);
            return state.outbox.size();
        });
    }

    /**
     * Returns, a line for each, the records that these features would become by themselves. It keeps and spends
     * nothing, so the text is for the participant's eyes only. Without an enrolment it shows the default level.
     */
    public String describe(Features features, @Nullable String task) {
        RecordFormat.requireTask(task);
        return store.transact(state -> intake.recorder.ofVectors().describe(state, features, task, intake.now()));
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
        return new Upload(intake, transport, state).run();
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
        if (!store.transact(state -> Enrolment.leave(state, newer, State::beginWithdrawal))) {
            new Client(newer, transport).leave("withdrawal");
        }
    }

    /** Stops recording and deletes what is unsent, at once. The next {@link #sync} has the server delete the rest. */
    public void withdraw() {
        store.change(state -> Enrolment.leave(state, state.link, State::beginWithdrawal));
    }

    /** Stops for good and deletes what is unsent, at once. The study keeps what it has, and the next {@link #sync} tells it. */
    public void stop() {
        store.change(state -> Enrolment.leave(state, state.link, held -> held.stop(Stop.PENDING)));
    }

    /** The same with another link, as in {@link #withdraw(Link)}. */
    public void stop(Link newer) {
        if (!store.transact(state -> Enrolment.leave(state, newer, held -> held.stop(Stop.PENDING)))) {
            new Client(newer, transport).leave("stop");
        }
    }

    /** Forgets the study without telling it. It keeps what it has; what is unsent is deleted. */
    public void leave() {
        store.change(State::forget);
    }

    public void retryRejected() {
        store.change(state -> store.queue.delete("*.rejected"));
    }

    public void discardRejected() {
        store.change(state -> store.queue.discardRejected());
    }

    private @Nullable String add(Session given, @Nullable String task, Instant began, Instant ended, boolean asRedo) {
        RecordFormat.requireTask(task);
        ChangeRecorder change = intake.recorder.ofChange();
        LocalDate day = intake.day(began);
        return intake.take(began, day, state -> {
            Session session = change.fit(state, given, task);
            if (state.repeatsObstacle(task, session.reason(), day)) {
                return null;
            }
            boolean isDone = task != null && session.reason() == null;
            boolean isRedo = asRedo && isDone && day.equals(Json.day(state.diary.lastDays, task));
            if (isDone) {
                state.diary.noteDone(task, day, intake.today());
            }
            return change.add(state, session, task, day, RecordFormat.seconds(began), RecordFormat.seconds(ended), isRedo);
        });
    }

    void add(float[][] vectors, double[] starts, @Nullable Reason reason, @Nullable String task, double began,
            double seconds) {
        RecordFormat.requireTask(task);
        VectorRecorder recorder = intake.recorder.ofVectors();
        double[][] rows = recorder.toRows(vectors);
        Instant firstHeard = Instant.ofEpochSecond((long) (began + (starts.length > 0 ? starts[0] : 0)));
        LocalDate day = intake.day(Instant.ofEpochSecond((long) began));
        intake.take(firstHeard, day, state -> {
            if (rows.length > 0 || reason == null || !state.repeatsObstacle(task, reason.text(), day)) {
                recorder.add(state, rows, starts, reason, task, began, seconds);
                intake.requireRoom(state, recorder.mostBytes(state));
            }
            return null;
        });
    }
}
