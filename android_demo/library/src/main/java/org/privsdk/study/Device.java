package org.privsdk.study;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Clock;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.privsdk.Card;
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
        return store.transact(state -> new Status(state, store.queue));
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
        store.change(state -> {
            if (state.link != null && !isRenewal(state, link)) {
                throw new PrivsdkException("already enrolled in " + state.link.studyName() + "; leave or withdraw");
            }
            if (state.link == null && link.epsilon > 0) {
                Coding.requireSealing(card);
                state.epsilon = link.epsilon;
                state.ledger.budget = state.ledger.budgetUnder(link);
                state.ledger.skipTo(now(), link.periodSeconds());
            }
            state.link = link;
        });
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
                state.ledger.skipTo(now(), link.periodSeconds());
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
     * Keeps features for the record of this period and task, which may be null. Give it empty ones too.
     *
     * @throws QueueFullException if there is no room
     * @throws BudgetSpentException if no more records with noise may be made
     */
    public void add(Features features, String task) {
        requireModel(features);
        add(features.vectors(), features.starts(), features.reason(), task);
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

    /** Queues ended periods, then sends the queue, a due heartbeat or a withdrawal. It blocks, and never sleeps. */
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

    void add(float[][] vectors, double[] starts, Reason reason, String task) {
        requireTask(task);
        double[][] rows = Coding.toRows(vectors, card);
        // Committed by itself, so that a refusal below does not undo it.
        store.change(this::closePeriods);
        store.change(state -> {
            requireOpen(state);
            boolean noisy = state.epsilon > 0;
            // With noise, whatever the clock says, audio goes into the one period that is open.
            Session session = open(state, noisy ? state.ledger.closedUntil : periodStart(state), noisy ? null : task);
            fill(session, rows, starts, reason, !noisy && state.link.level() != Level.POOLED);
            if ((long) session.rows.size() * Coding.width(card) >= MAX_SESSION_VALUES) {
                release(state, session);
            }
        });
    }

    private void fill(Session session, double[][] rows, double[] starts, Reason reason, boolean keepsWindows) {
        session.count(rows, (reason == null ? Reason.NO_SPEECH : reason).text());
        if (keepsWindows) {
            session.keep(new Matrix(Coding.windowEncoding(card), rows), starts);
        }
    }

    private Session open(State state, long periodStart, String task) {
        for (Session session : state.sessions) {
            if (session.periodStart == periodStart && Objects.equals(session.task, task)) {
                return session;
            }
        }
        Session session = new Session(periodStart, task, Coding.width(card));
        state.sessions.add(session);
        return session;
    }

    /** Whether a period with noise goes out depends on the clock, the budget and the queue, and never on audio. */
    private void closePeriods(State state) throws IOException {
        // With another model in the app, what is queued can still be sent, and the participant can withdraw.
        if (state.link == null || state.withdrawing || !state.link.pins(card)) {
            return;
        }
        if (state.epsilon == 0) {
            releaseBefore(state, periodStart(state));
            return;
        }
        Ledger ledger = state.ledger;
        long now = now();
        long length = state.link.periodSeconds();
        long room = state.maxBytes - store.queue.sizeBytes();
        while (ledger.closedUntil + length <= now && room > 0 && ledger.covers(state.epsilon)) {
            room -= Queue.BLOCK_BYTES;
            Session session = open(state, ledger.closedUntil, null);
            ledger.debit(state.epsilon, ledger.closedUntil + length);
            state.outbox.add(noisy(state, session));
            state.sessions.remove(session);
        }
        if (ledger.closedUntil + length <= now && !ledger.covers(state.epsilon)) {
            state.sessions.clear();
            ledger.skipTo(now, length);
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

    private long periodStart(State state) {
        long now = now();
        return now - now % state.link.periodSeconds();
    }

    private long now() {
        return clock.instant().getEpochSecond();
    }
}
