package org.privsdk.study;

import org.privsdk.PrivsdkException;

/** No more records with noise may leave the device. */
public final class BudgetSpentException extends PrivsdkException {
    private static final long serialVersionUID = 1;

    BudgetSpentException(String message) {
        super(message);
    }
}
