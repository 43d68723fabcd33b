package org.privsdk.study;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Clock;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.privsdk.Card;
import org.privsdk.Extractor;
import org.privsdk.Features;
import org.privsdk.PrivsdkException;
import org.privsdk.Reason;

/**
 * One participant's device: it takes features, and queues and uploads what the study may have of them.
 * Each change is on disk when its call returns. Threads and processes may share a folder.
 */
public final class Device {
    /** A session that holds this many values becomes a record early. At rank 1 that is over a day of speech. */
    private static final int MAX_SESSION_VALUES = 600_000;
    /** The most that a {@code Microphone} records at once. */
    private static final int LONGEST_RECORDING_SECONDS = 600;
    /** Audio this close to the end of a period may lie on either side of it. */
    private static final double MARGIN_SECONDS = 1;

    private static final double WINDOW_SECONDS = (double) Extractor.WINDOW_SAMPLES / Extractor.SAMPLE_RATE;

    private final Store store;
    private final Card card;
    private final Clock clock;

    /** The folder must be private and left out of backups: restoring an old ledger would refill the budget. */
    public Device(Path folder, Card card) {
        this(folder, card, Clock.systemUTC());
    }

    public Device(Path folder, Card card, Clock clock) {
        this.store = new Store(folder);
        this.card = card;
        this.clock = clock;
    }

    /** Returns null if not enrolled. */
    public Link link() {
        return store.transact(state -> state.link);
    }

    public Status status() {
        return store.transact(state -> new Status(state, store.queue, now()));
    }

    /** Returns what joining would cost, given what this device has spent, or null if the study adds no noise. */
    public Preview preview(Link link) {
        requireModel(link);
        return link.epsilon == 0 ? null : store.transact(state -> {
            long epsilon = isRenewal(state, link) ? state.epsilon : link.epsilon;
            long budget = isRenewal(state, link) ? state.ledger.budget : state.ledger.budgetUnder(link);
            return new Preview(link, card, epsilon, Math.max(0, budget - state.ledger.spent) / epsilon);
        });
    }

    /** Joins a study, or renews the token. Nothing is sent. */
    public void enrol(Link link) {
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
            if (state.link == null && link.epsilon > 0) {
                Coding.requireSealing(card);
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
        Coding.requireSealing(card);
        store.change(state -> {
            Link link = requireEnrolled(state);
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
        store.change(this::requireOpen);
    }

    /**
     * Keeps the features of a recording that has just ended, for a task that may be null. Give it empty ones too.
     *
     * @throws QueueFullException if there is no room
     * @throws BudgetSpentException if no more records with noise may be made
     */
    public void add(Features features, String task) {
        add(features, task, clock.instant().minusMillis(Math.round(features.secondsHeard() * 1000)));
    }

    /**
     * Keeps each window for the period in which it was heard, counting from when its stream {@code began}. With noise,
     * a recording of up to ten minutes counts only until its first period ends, because the detector remembers
     * earlier audio. A longer stream is only split, so start a new one for each period.
     */
    public void add(Features features, String task, Instant began) {
        requireModel(features);
        double seconds = Math.max(0, Math.min(began.toEpochMilli() / 1000.0, Record.LAST_SECOND));
        add(features.vectors(), features.starts(), features.reason(), task, seconds, features.secondsHeard());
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
    public String describe(Features features, String task) {
        requireModel(features);
        requireTask(task);
        double[][] rows = Coding.toRows(features.vectors(), card);
        return store.transact(state -> {
            int hours = state.link == null ? 24 : state.link.periodHours();
            Level level = state.link == null ? Level.UNORDERED : state.link.level();
            long length = (long) hours * Record.HOUR_SECONDS;
            Session session = new Session(now() / length * length, task, Coding.width(card));
            fill(session, rows, features.starts(), features.reason(), true);
            if (state.epsilon > 0) {
                return noisy(state, session).toJson().toString();
            }
            List<String> lines = new ArrayList<>();
            new RecordMaker(card, hours).release(session, level).forEach(each -> lines.add(each.toJson().toString()));
            return String.join("\n", lines);
        });
    }

    /** Sends ended periods and the queue, a due heartbeat or a withdrawal. It blocks, and never sleeps. */
    public Sync sync() {
        return new Upload(store, this::now, this::closePeriods).run();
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

    void add(float[][] vectors, double[] starts, Reason reason, String task, double began, double seconds) {
        requireTask(task);
        double[][] rows = Coding.toRows(vectors, card);
        long firstHeard = (long) (began + (starts.length > 0 ? starts[0] : 0));
        // Committed by itself, so that a refusal below does not undo it.
        store.change(state -> closePeriods(state, firstHeard));
        store.change(state -> {
            requireOpen(state);
            boolean noisy = state.epsilon > 0;
            boolean isLong = seconds > LONGEST_RECORDING_SECONDS;
            long length = state.link.periodSeconds();
            long first = (long) (began + (isLong && starts.length == 0 ? seconds : 0)) / length * length;
            if (starts.length == 0) {
                keep(state, first, task, rows, starts, reason);
            }
            for (int from = 0, to; from < starts.length; from = to) {
                long period = (long) (began + starts[from]) / length * length;
                for (to = from; to < starts.length && began + starts[to] < period + length; ) {
                    to++;
                }
                int head = from;
                int tail = to;
                while (period != first && head < tail && began + starts[head] < period + MARGIN_SECONDS) {
                    head++;
                }
                while (head < tail && began + starts[tail - 1] + WINDOW_SECONDS > period + length - MARGIN_SECONDS) {
                    tail--;
                }
                if (period == first || !noisy || isLong) {
                    double[][] kept = Arrays.copyOfRange(rows, head, tail);
                    keep(state, period, task, kept, Arrays.copyOfRange(starts, head, tail), reason);
                }
            }
        });
    }

    private void keep(State state, long period, String task, double[][] rows, double[] starts, Reason reason) {
        boolean noisy = state.epsilon > 0;
        Session session = find(state, period, noisy ? null : task);
        if (!state.sessions.contains(session)) {
            state.sessions.add(session);
        }
        fill(session, rows, starts, reason, !noisy && state.link.level() != Level.POOLED);
        if ((long) session.rows.size() * Coding.width(card) >= MAX_SESSION_VALUES) {
            release(state, session);
        }
    }

    private void fill(Session session, double[][] rows, double[] starts, Reason reason, boolean keepsWindows) {
        session.count(rows, (reason == null ? Reason.NO_SPEECH : reason).text());
        if (keepsWindows) {
            session.keep(new Matrix(Coding.windowEncoding(card), rows), starts);
        }
    }

    /** Returns an empty session, which the state does not hold, if there is none. */
    private Session find(State state, long periodStart, String task) {
        for (Session session : state.sessions) {
            if (session.periodStart == periodStart && Objects.equals(session.task, task)) {
                return session;
            }
        }
        return new Session(periodStart, task, Coding.width(card));
    }

    private void closePeriods(State state) throws IOException {
        closePeriods(state, now());
    }

    private void closePeriods(State state, long notAfter) throws IOException {
        // With another model in the app, what is queued can still be sent, and the participant can withdraw.
        if (state.link == null || state.withdrawing || !state.link.pins(card)) {
            return;
        }
        if (state.epsilon == 0) {
            long until = Math.min(notAfter, now());
            releaseBefore(state, until - until % state.link.periodSeconds());
        } else {
            long until = Math.min(notAfter, ClockCheck.closingTime(state, now()));
            new Periods(state, store.queue).close(until, start -> noisy(state, find(state, start, null)));
        }
    }

    private Record noisy(State state, Session session) {
        double clip = state.link.clip(Coding.requireSealing(card));
        return new RecordMaker(card, state.link.periodHours()).noisy(session, state.epsilon, clip);
    }

    private void releaseBefore(State state, long moment) {
        for (Session session : new ArrayList<>(state.sessions)) {
            if (session.periodStart < moment) {
                release(state, session);
            }
        }
    }

    private void release(State state, Session session) {
        requireModel(state.link);
        state.outbox.addAll(new RecordMaker(card, state.link.periodHours()).release(session, state.link.level()));
        state.sessions.remove(session);
    }

    private void requireOpen(State state) throws IOException {
        requireModel(requireEnrolled(state));
        if (state.epsilon > 0) {
            state.ledger.require(state.epsilon);
        }
        if (store.queue.sizeBytes() >= state.maxBytes) {
            throw new QueueFullException("the queue is full; upload it, or discard the rejected records");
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
        if (!link.pins(card)) {
            throw new PrivsdkException("the study uses the model " + link.modelId() + " ("
                    + link.modelHash().substring(0, 12) + "), which this app lacks; ask the study for its app");
        }
    }

    private void requireModel(Features features) {
        if (!features.modelId().equals(card.id()) || !features.modelHash().equals(card.hash())) {
            throw new PrivsdkException("these features come from another model; extract with " + card.id());
        }
    }

    private static void requireTask(String task) {
        if (task != null && !Record.isTask(task)) {
            throw new PrivsdkException("the task is invalid; give 1 to 64 printable characters, or null");
        }
    }

    private long now() {
        return Math.max(0, Math.min(clock.instant().getEpochSecond(), Record.LAST_SECOND));
    }
}
