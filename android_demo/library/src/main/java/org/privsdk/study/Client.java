package org.privsdk.study;

import java.io.IOException;
import org.jspecify.annotations.Nullable;
import org.privsdk.PrivsdkException;

/** The requests of {@code docs/reference/protocol.md}, for one link. */
final class Client {
    static final int MAX_ANSWER_BYTES = 1_000_000;

    private final Link link;
    private final Transport transport;

    Client(Link link, Transport transport) {
        this.link = link;
        this.transport = transport;
    }

    Response post(String route, String body, @Nullable String deviceState) throws IOException {
        Request request = new Request("POST", link, route, body, MAX_ANSWER_BYTES);
        request.headers().put("Content-Type", "application/json");
        if (deviceState != null) {
            request.headers().put("Privsdk-State", deviceState);
        }
        return transport.send(request);
    }

    /** Returns a response of status 200, or else throws one line for the participant. */
    Response download(String route, int maxBytes) {
        Response response;
        try {
            response = transport.send(new Request("GET", link, route, "", maxBytes));
        } catch (IOException error) {
            throw noAnswer(error);
        }
        if (response.status() != 200) {
            throw refusal(response);
        }
        if (response.content.length > maxBytes) {
            throw new PrivsdkException(
                    link.server() + ": " + route + " is larger than " + maxBytes + " bytes; tell the study");
        }
        return response;
    }

    /** For a participant whom this device does not hold. It throws one line unless they have now left. */
    void leave(String route) {
        try {
            Response response = post(route, "", null);
            if (response.status() != 204 && !response.says(410, "withdrawn")) {
                throw refusal(response);
            }
        } catch (IOException error) {
            throw noAnswer(error);
        }
    }

    private PrivsdkException noAnswer(IOException error) {
        return new PrivsdkException(link.server() + ": no answer (" + error + "); check the connection, and try again");
    }

    private PrivsdkException refusal(Response response) {
        if (response.says(401, "invalid_token")) {
            return new Refused(link.server() + ": " + response.tokenProblem());
        }
        return response.says(410, "withdrawn")
                ? new Withdrawn(link)
                : new PrivsdkException(link.server() + ": " + response.describe() + "; try again later, or tell the study");
    }
}
