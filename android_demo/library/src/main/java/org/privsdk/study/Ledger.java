package org.privsdk.study;

import java.util.ArrayList;
import java.util.List;

/**
 * The account of epsilon, in thousandths. The unit of privacy is all audio in one period. Each period is debited
 * once, and debits add up. It outlives enrolments, since every study hears the same voice.
 */
final class Ledger {
    /** 0 until one is set. */
    long budget;

    long spent;
    /** The start of the first period that may still be released. */
    long closedUntil;
    /** The end of the last period whose record may have left the device. */
    long sentUntil;
    /** Whether the server's time has been seen since the first period was opened. */
    boolean confirmed;
    /** The debits that are not final, as their records have never left. */
    final List<Debit> unsent = new ArrayList<>();

    static final class Debit {
        /** Of its record in the queue. */
        final long position;

        final long cost;
        final long start;
        final long end;

        Debit(long position, long cost, long start, long end) {
            this.position = position;
            this.cost = cost;
            this.start = start;
            this.end = end;
        }
    }

    /** A link can lower the device's budget. Only its owner can raise it. */
    long budgetUnder(Link link) {
        return budget == 0 ? link.budget : Math.min(budget, link.budget);
    }

    boolean covers(long epsilon) {
        return spent + epsilon <= budget;
    }

    void require(long epsilon) {
        if (!covers(epsilon)) {
            throw new BudgetSpentException("the privacy budget is spent (" + spent / 1000.0 + " of " + budget / 1000.0
                    + "); nothing more is recorded unless it is raised");
        }
    }

    void debit(Debit debit) {
        require(debit.cost);
        spent += debit.cost;
        closedUntil = debit.end;
        unsent.add(debit);
    }

    /** Makes every debit final. */
    void commit() {
        unsent.forEach(debit -> sentUntil = Math.max(sentUntil, debit.end));
        unsent.clear();
    }

    /** Opens a study's first period. */
    void begin(long moment, long periodSeconds) {
        skipTo(moment, periodSeconds);
        confirmed = false;
    }

    /** Opens the period that holds {@code moment}, or the first that overlaps none already closed. */
    void skipTo(long moment, long periodSeconds) {
        closedUntil = Math.max(moment, closedUntil + periodSeconds - 1) / periodSeconds * periodSeconds;
    }

    /** Opens the period that holds {@code moment}, or the first that overlaps none already sent. */
    void reopen(long moment, long periodSeconds) {
        closedUntil = sentUntil;
        skipTo(moment, periodSeconds);
    }
}
