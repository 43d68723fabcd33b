package org.privsdk.study;

import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.TreeMap;

/** One HTTP request to a study's server. It carries the participant's token, so never log it. */
public final class Request {
    final boolean isLoopback;
    final int maxAnswerBytes;
    private final String method;
    private final URI address;
    private final byte[] body;
    private final Map<String, String> headers = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);

    Request(String method, Link link, String route, String body, int maxAnswerBytes) {
        this.method = method;
        this.body = body.getBytes(StandardCharsets.UTF_8);
        this.maxAnswerBytes = maxAnswerBytes;
        address = URI.create(link.server() + "/v1/" + route);
        isLoopback = link.isLoopback;
        headers.put("Authorization", "Bearer " + link.token);
        // A cache on the way may ignore the token, and give one participant another's answer.
        headers.put("Cache-Control", "no-cache, no-store");
        // Android's default user agent names the phone's make and build.
        headers.put("User-Agent", "privsdk");
    }

    /** Returns GET or POST. */
    public String method() {
        return method;
    }

    public URI address() {
        return address;
    }

    /** Returns the headers that will be sent. A transport may change them. */
    public Map<String, String> headers() {
        return headers;
    }

    public byte[] body() {
        return body;
    }
}
