package org.privsdk;

import org.jspecify.annotations.Nullable;

/** A bad input or model. The message is one line that names the cause and the way out. */
public class PrivsdkException extends RuntimeException {
    private static final long serialVersionUID = 1;

    public PrivsdkException(String message) {
        super(message);
    }

    public PrivsdkException(String message, @Nullable Throwable cause) {
        super(message, cause);
    }
}
