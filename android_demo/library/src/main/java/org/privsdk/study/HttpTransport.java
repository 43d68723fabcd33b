package org.privsdk.study;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.SocketTimeoutException;
import java.net.URL;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** The default transport, on the platform's own HTTP client. */
final class HttpTransport implements Transport {
    private static final int TIMEOUT_MILLIS = 60_000;
    private static final int SLOWEST_BYTES_PER_MILLISECOND = 4;

    @Override
    public Response send(Request request) throws IOException {
        int bytes = request.method().equals("POST") ? request.body().length : request.maxAnswerBytes;
        return send(request, TIMEOUT_MILLIS + bytes / SLOWEST_BYTES_PER_MILLISECOND);
    }

    static Response send(Request request, long limitMillis) throws IOException {
        URL url = request.address().toURL();
        // Only loopback may use plain HTTP, which would show the token to a proxy.
        HttpURLConnection http =
                (HttpURLConnection) (request.isLoopback ? url.openConnection(Proxy.NO_PROXY) : url.openConnection());
        http.setInstanceFollowRedirects(false);
        http.setUseCaches(false);
        http.setConnectTimeout(TIMEOUT_MILLIS);
        http.setReadTimeout(TIMEOUT_MILLIS);
        http.setRequestMethod(request.method());
        http.setDoOutput(request.method().equals("POST"));
        request.headers().forEach(http::setRequestProperty);
        return within(limitMillis, http, () -> {
            if (http.getDoOutput()) {
                try (OutputStream output = http.getOutputStream()) {
                    output.write(request.body());
                }
            }
            return receive(http, request.maxAnswerBytes);
        });
    }

    /** A connection's own timeout starts anew with every byte, so the limit on the whole needs a second thread. */
    private static Response within(long limitMillis, HttpURLConnection http, Callable<Response> exchange)
            throws IOException {
        FutureTask<Response> request = new FutureTask<>(() -> {
            try {
                return exchange.call();
            } finally {
                http.disconnect();
            }
        });
        inBackground(request);
        try {
            return request.get(limitMillis, TimeUnit.MILLISECONDS);
        } catch (ExecutionException error) {
            throw error.getCause() instanceof IOException ? (IOException) error.getCause() : new IOException(error);
        } catch (TimeoutException error) {
            throw new SocketTimeoutException("not finished in " + limitMillis / 1000 + " s");
        } catch (InterruptedException error) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("told to stop");
        } finally {
            if (request.cancel(true)) {
                // Disconnecting can block until a read ends, so it gets a thread too.
                inBackground(http::disconnect);
            }
        }
    }

    private static void inBackground(Runnable work) {
        Thread thread = new Thread(work, "privsdk upload");
        thread.setDaemon(true);
        thread.start();
    }

    /** It stops reading just past {@code maxBytes}. */
    private static Response receive(HttpURLConnection http, int maxBytes) throws IOException {
        int status = http.getResponseCode();
        ByteArrayOutputStream content = new ByteArrayOutputStream();
        byte[] block = new byte[8192];
        try (InputStream input = status >= 400 ? http.getErrorStream() : http.getInputStream()) {
            for (int count; input != null && content.size() <= maxBytes && (count = input.read(block)) > 0; ) {
                if (Thread.interrupted()) {
                    throw new InterruptedIOException();
                }
                content.write(block, 0, count);
            }
        }
        return new Response(status, http::getHeaderField, content.toByteArray());
    }
}
