package org.privsdk.study;

import org.privsdk.PrivsdkException;

/** The study's server has said that a link is revoked or replaced, or that its participant has withdrawn. */
class Refused extends PrivsdkException {
    private static final long serialVersionUID = 1;

    Refused(String message) {
        super(message);
    }
}
