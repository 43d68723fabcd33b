package org.privsdk.study;

/**
 * The account of epsilon, in thousandths. The unit of privacy is all audio in one period. Each period is debited
 * once, and debits add up. It outlives enrolments, since every study hears the same voice.
 */
final class Ledger {
    /** 0 until one is set. */
    long budget;

    long spent;
    /** The start of the first period that may still be released. It never moves back. */
    long closedUntil;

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

    void debit(long epsilon, long periodEnd) {
        require(epsilon);
        spent += epsilon;
        closedUntil = periodEnd;
    }

    /** Opens the period that holds {@code moment}, or the first that overlaps none already released. */
    void skipTo(long moment, long periodSeconds) {
        closedUntil = Math.max(moment, closedUntil + periodSeconds - 1) / periodSeconds * periodSeconds;
    }
}
