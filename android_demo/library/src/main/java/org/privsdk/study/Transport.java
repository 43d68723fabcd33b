package org.privsdk.study;

import java.io.IOException;

/** Carries a device's requests. An app's own can add headers, renew its token, or use another HTTP client. */
public interface Transport {
    /** It follows no redirect, uses no cache, limits a request's time and size, and ends on an interrupt. */
    Transport HTTP = new HttpTransport();

    /**
     * Blocks until the answer has come, and returns it whatever its status.
     *
     * @throws IOException if there is none; the device then keeps its records, and tries again later
     */
    Response send(Request request) throws IOException;
}
