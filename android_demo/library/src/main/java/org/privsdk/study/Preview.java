package org.privsdk.study;

/**
 * What a study with noise will cost and deliver, before it starts. Errors are the standard deviation that noise
 * adds to a coefficient or a measure's change, which lies within plus or minus {@link #largest}.
 */
public final class Preview {
    private final long epsilon;
    private final long records;
    private final double largest;
    private final double recordError;

    Preview(long epsilon, long records, double largest, double clip) {
        this.epsilon = epsilon;
        this.records = records;
        this.largest = largest;
        recordError = Noise.deviation(epsilon, clip);
    }

    /** Returns how many more periods the budget covers. If that is 0, the errors of means are infinite. */
    public long records() {
        return records;
    }

    public double totalEpsilon() {
        return epsilon * records / 1000.0;
    }

    public double largest() {
        return largest;
    }

    public double recordError() {
        return recordError;
    }

    /** Returns the error of one person's mean over all records. */
    public double personError() {
        return cohortError(1);
    }

    /** Returns the error of a cohort's mean over all records. */
    public double cohortError(int participants) {
        return recordError / Math.sqrt((double) records * participants);
    }
}
