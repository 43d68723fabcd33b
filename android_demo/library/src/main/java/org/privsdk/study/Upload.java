package org.privsdk.study;

import java.io.IOException;
import java.nio.file.Path;
import java.security.cert.CertificateException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import javax.net.ssl.SSLException;
import javax.net.ssl.SSLPeerUnverifiedException;
import org.privsdk.PrivsdkException;
import org.privsdk.study.Sync.Outcome;

/** One run of the client of {@code docs/reference/protocol.md}. It never sleeps, and holds no lock while it talks. */
final class Upload {
    static final String CLOSED = "the study is closed, and takes no more records";
    private static final String WITHDRAWN = "You have withdrawn, and your data is deleted.";
    private static final String STOPPED = "You have stopped. The study keeps what you sent.";
    private static final String UNTOLD = "You have stopped, but the study could not be told. Please tell it yourself.";

    /** Short of a day, so that a job which runs a little late still reports daily. */
    private static final long HEARTBEAT_SECONDS = 22 * RecordFormat.HOUR_SECONDS;

    private static final long FIRST_BACKOFF_SECONDS = 30;
    private static final int BATCH_BYTES = 1_000_000;

    private final Store store;
    private final Transport transport;
    private final Intake intake;
    private final DeviceState deviceState;
    private int batchRecords = 100;
    private int sent;
    private Link link;
    private boolean withdrawing;
    private boolean stopping;
    private boolean hasTriedConsent;
    private boolean budgetIsSpent;
    private boolean isRefusedAsClosed;
    private Map<Path, String> batch;
    /** Whether the server has acknowledged anything in this run, and its time then, if it gave one. */
    private boolean answered;

    private Long serverTime;

    Upload(Intake intake, Transport transport, DeviceState deviceState) {
        this.intake = intake;
        this.store = intake.store;
        this.transport = transport;
        this.deviceState = deviceState;
    }

    Sync run() {
        try {
            Sync result = null;
            while (result == null && !isStopped()) {
                // Close periods before every batch: one that found the queue full may fit now.
                store.change(this::closePeriods);
                result = store.transact(this::prepare);
                if (result == null && !isStopped()) {
                    result = send();
                }
            }
            if (result != null) {
                // Ask for the description only after an upload, so the server learns no other time of activity.
                boolean isReachable = answered && result.outcome() == Outcome.DONE || isRefusedAsClosed;
                return !isReachable || isStopped() || refresh(store, link, transport) ? result : withdrawn();
            }
        } catch (PrivsdkException error) {
            // An interrupt can fail a transaction, which then changes nothing, so it counts as a stop.
            if (!isStopped()) {
                throw error;
            }
        }
        return new Sync(Outcome.RETRY, sent, FIRST_BACKOFF_SECONDS, "The upload was stopped; nothing is lost.");
    }

    private static boolean isStopped() {
        return Thread.currentThread().isInterrupted();
    }

    /** Reads the study's description again. Returns false if the participant has withdrawn, and is now forgotten. */
    static boolean refresh(Store store, Link link, Transport transport) {
        Description description;
        try {
            description = Description.fetch(link, transport);
        } catch (Withdrawn withdrawn) {
            return store.transact(state -> {
                if (isStillIn(state, link)) {
                    state.forget();
                }
                return state.link != null;
            });
        } catch (PrivsdkException keepTheStoredOne) {
            return true;
        }
        store.change(state -> {
            if (isStillIn(state, link) && !state.withdrawing) {
                state.describe(description);
            }
        });
        return true;
    }

    private Sync withdrawn() {
        return new Sync(Outcome.NOT_ENROLLED, sent, HEARTBEAT_SECONDS, WITHDRAWN);
    }

    /** The participant may have left, or joined another study, while a request was under way. */
    private static boolean isStillIn(State state, Link link) {
        return state.link != null && state.link.text.equals(link.text);
    }

    private void closePeriods(State state) throws IOException {
        long now = intake.now();
        if (state.epsilon == 0 || state.withdrawing || state.stop != null) {
            intake.closePeriods(state, now);
        } else if (answered && state.link.text.equals(link.text)) {
            Periods periods = new Periods(state, store.queue);
            if (serverTime != null) {
                periods.correct(now, serverTime);
            }
            intake.closePeriods(state, serverTime == null ? now : serverTime + ClockCheck.TOLERANCE_SECONDS);
            periods.commit();
        } else {
            answered = false;
        }
    }

    /** Returns null if there is something to send. */
    private Sync prepare(State state) throws IOException {
        link = state.link;
        withdrawing = state.withdrawing;
        budgetIsSpent = state.epsilon > 0 && !state.ledger.covers(state.epsilon);
        if (link == null) {
            return new Sync(Outcome.NOT_ENROLLED, sent, HEARTBEAT_SECONDS, "Not enrolled.");
        }
        stopping = state.stop == Stop.PENDING && !withdrawing;
        if (state.stop != null && !stopping && !withdrawing) {
            return new Sync(Outcome.DONE, sent, HEARTBEAT_SECONDS, STOPPED);
        }
        long now = intake.now();
        long pause = state.notBefore - now;
        // A pause longer than any Retry-After means that the clock was set back, so ignore it.
        if (pause > 0 && pause <= Response.LONGEST_RETRY_AFTER_SECONDS) {
            return new Sync(Outcome.RETRY, sent, pause, "The server has asked for a pause.");
        }
        batch = store.queue.batch(batchRecords, BATCH_BYTES);
        long wait = state.lastContact + HEARTBEAT_SECONDS - now;
        long periodLeft = state.ledger.closedUntil + link.periodSeconds() - ClockCheck.closingTime(state, now);
        boolean isDue = withdrawing || stopping || !batch.isEmpty() || wait <= 0 || wait > HEARTBEAT_SECONDS;
        if (state.epsilon > 0 && (!answered || !state.ledger.unsent.isEmpty())) {
            // Send a heartbeat before any record with noise: its answer gives the server's time.
            batch = Collections.emptyMap();
            isDue |= periodLeft <= 0 || periodLeft > link.periodSeconds();
        }
        if (isDue || !hasTriedConsent && Agreement.isOwed(state)) {
            return null;
        }
        wait = state.epsilon > 0 && periodLeft > 0 ? Math.min(wait, periodLeft) : wait;
        String warning = ClockCheck.warning(state, now);
        return new Sync(Outcome.DONE, sent, wait, warning == null ? "Nothing waits to be sent." : warning);
    }

    private Sync send() {
        String why = budgetIsSpent ? "budget spent" : deviceState.text();
        if (!hasTriedConsent) {
            hasTriedConsent = true;
            Agreement.tell(store, transport);
        }
        Response response;
        try {
            Client client = new Client(link, transport);
            response = withdrawing || stopping
                    ? client.post(withdrawing ? "withdrawal" : "stop", "", why)
                    : client.post("records", "{\"records\":[" + String.join(",", batch.values()) + "]}", why);
        } catch (IOException error) {
            if (isStopped()) {
                return null;
            }
            if (isUntrusted(error)) {
                String message = link.server() + ": its certificate is not trusted; nothing is lost, check this "
                        + "device's clock, try another network, or tell the study";
                return new Sync(Outcome.REFUSED, sent, RecordFormat.HOUR_SECONDS, message);
            }
            return store.transact(state -> backOff(state, "no answer (" + error + ")", 0));
        }
        return store.transact(state -> isStillIn(state, link) ? take(response, state) : null);
    }

    private static boolean isUntrusted(IOException error) {
        for (Throwable cause = error; error instanceof SSLException && cause != null; cause = cause.getCause()) {
            if (cause instanceof CertificateException || cause instanceof SSLPeerUnverifiedException) {
                return true;
            }
        }
        return false;
    }

    /** Returns null if the upload goes on. */
    private Sync take(Response response, State state) throws IOException {
        List<Path> files = new ArrayList<>(batch.keySet());
        Map<Integer, String> rejections = response.rejections(files.size());
        if (withdrawing && response.status() == 204 || response.says(410, "withdrawn")) {
            state.forget();
            return withdrawn();
        } else if (state.formerLink != null && response.says(401, "invalid_token")) {
            state.link = state.formerLink;
            state.formerLink = null;
        } else if (stopping) {
            if (response.status() != 204 && !response.lacksRoute() && !response.says(401, "invalid_token")) {
                return failure(response, state);
            }
            state.stop(response.status() == 204 ? Stop.TOLD : Stop.UNTOLD);
            return state.stop == Stop.TOLD ? null : new Sync(Outcome.REFUSED, sent, HEARTBEAT_SECONDS, UNTOLD);
        } else if (response.says(403, "closed") && response.affirms("stopped") && !withdrawing) {
            state.stop(Stop.TOLD);
        } else if (!withdrawing && response.acknowledges(files.size())) {
            for (Path file : files) {
                store.queue.remove(file);
            }
            sent += files.size();
            state.lastContact = intake.now();
            answered = true;
            // Only an accepted heartbeat without noise shows that the study is open again; a closed one takes the rest.
            state.closed &= !files.isEmpty() || state.epsilon > 0;
            serverTime = response.date;
            state.clockError = serverTime == null ? 0 : state.lastContact - serverTime;
            // The heartbeat before a batch that keeps failing must not shorten the backoff.
            if (!files.isEmpty() || state.epsilon == 0 || store.queue.waiting().isEmpty()) {
                state.failures = 0;
            }
        } else if (response.says(403, "closed")) {
            state.closed = isRefusedAsClosed = true;
            if (store.queue.waiting().isEmpty()) {
                state.lastContact = intake.now();
                return new Sync(Outcome.DONE, sent, HEARTBEAT_SECONDS, "Nothing waits to be sent.");
            }
            return new Sync(Outcome.REFUSED, sent, HEARTBEAT_SECONDS, link.server() + ": " + CLOSED);
        } else if (response.status() == 413 && files.size() > 1) {
            batchRecords = files.size() / 2;
        } else if (!rejections.isEmpty()) {
            for (Map.Entry<Integer, String> rejection : rejections.entrySet()) {
                store.queue.setAside(files.get(rejection.getKey()), rejection.getValue());
            }
        } else {
            return failure(response, state);
        }
        return null;
    }

    private Sync failure(Response response, State state) {
        if (response.status() == 200) {
            return backOff(state, "the answer is not the study's, perhaps a Wi-Fi login page", 0);
        }
        if (response.status() == 408 || response.status() == 429 || response.status() >= 500) {
            return backOff(state, response.describe(), response.retryAfter(intake.now()));
        }
        if (!response.isFromStudy()) {
            String problem = response.describe() + "; nothing is lost, try another network, or tell the study";
            return new Sync(Outcome.REFUSED, sent, RecordFormat.HOUR_SECONDS, link.server() + ": " + problem);
        }
        String problem = response.status() == 401
                ? response.tokenProblem()
                : response.describe() + "; nothing is lost, tell the study";
        return new Sync(Outcome.REFUSED, sent, HEARTBEAT_SECONDS, link.server() + ": " + problem);
    }

    private Sync backOff(State state, String cause, long askedSeconds) {
        long longest = Math.min(RecordFormat.HOUR_SECONDS, FIRST_BACKOFF_SECONDS << Math.min(state.failures++, 10));
        // At random, so that phones which lost the server together do not return together.
        long backoff = ThreadLocalRandom.current().nextLong(longest / 2, longest + 1);
        state.notBefore = askedSeconds > 0 ? intake.now() + askedSeconds : 0;
        String message = link.server() + ": " + cause + "; nothing is lost, try again later";
        return new Sync(Outcome.RETRY, sent, Math.max(backoff, askedSeconds), message);
    }
}
