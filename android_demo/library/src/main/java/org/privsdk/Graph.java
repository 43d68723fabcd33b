package org.privsdk;

import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtLoggingLevel;
import ai.onnxruntime.OrtSession;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashSet;

/** One ONNX graph as a phone needs it: one thread, no telemetry, and no tensor that outlives a call. */
final class Graph implements AutoCloseable {
    final String source;
    private final OrtEnvironment environment = OrtEnvironment.getEnvironment();
    private final OrtSession session;
    // Reused: ONNX Runtime would otherwise copy each input to native memory that only the collector frees.
    private FloatBuffer input = FloatBuffer.allocate(0);
    private boolean closed;

    Graph(byte[] content, String source) {
        this.source = source;
        try (OrtSession.SessionOptions options = new OrtSession.SessionOptions()) {
            environment.setTelemetry(false);
            // A second thread would spin between windows, and cost more than the work itself.
            options.setIntraOpNumThreads(1);
            options.setInterOpNumThreads(1);
            options.setSessionLogLevel(OrtLoggingLevel.ORT_LOGGING_LEVEL_FATAL);
            session = environment.createSession(content, options);
        } catch (OrtException error) {
            throw refusal(error);
        }
    }

    /** Gives the graph equally long rows, and returns each of the named outputs, flattened. */
    synchronized float[][] run(String name, float[][] rows, String... outputs) {
        if (closed) {
            throw new PrivsdkException("this extractor was closed; load the model again");
        }
        int size = rows.length * rows[0].length;
        if (input.capacity() != size) {
            input = ByteBuffer.allocateDirect(size * Float.BYTES).order(ByteOrder.nativeOrder()).asFloatBuffer();
        }
        FloatBuffer cursor = input.duplicate();
        for (float[] row : rows) {
            cursor.put(row);
        }
        long[] shape = {rows.length, rows[0].length};
        try (OnnxTensor tensor = OnnxTensor.createTensor(environment, input, shape);
                OrtSession.Result result =
                        session.run(Collections.singletonMap(name, tensor), new HashSet<>(Arrays.asList(outputs)))) {
            float[][] values = new float[outputs.length][];
            for (int index = 0; index < outputs.length; index++) {
                FloatBuffer output = ((OnnxTensor) result.get(outputs[index]).get()).getFloatBuffer();
                if (output == null) {
                    throw new PrivsdkException(source + ": does not return floats; export the model again");
                }
                values[index] = new float[output.remaining()];
                output.get(values[index]);
            }
            return values;
        } catch (OrtException error) {
            throw refusal(error);
        }
    }

    @Override
    public synchronized void close() {
        if (closed) {
            return;
        }
        closed = true;
        try {
            session.close();
        } catch (OrtException error) {
            throw refusal(error);
        }
    }

    private PrivsdkException refusal(OrtException error) {
        String cause = error.getMessage().trim().replaceAll("\\s+", " ");
        return new PrivsdkException(source + ": cannot be run (" + cause + "); export the model again", error);
    }
}
