package org.privsdk.study;

import org.privsdk.PrivsdkException;

/** The queue takes nothing new until there is room. Nothing old is dropped. */
public final class QueueFullException extends PrivsdkException {
    private static final long serialVersionUID = 1;

    QueueFullException(String message) {
        super(message);
    }
}
