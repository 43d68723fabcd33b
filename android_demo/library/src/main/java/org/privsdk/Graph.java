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
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;

/** One ONNX graph as a phone needs it: one thread, no telemetry, and no tensor that outlives a call. */
final class Graph implements AutoCloseable {
    final String source;
    private final OrtEnvironment environment = OrtEnvironment.getEnvironment();
    private final OrtSession session;
    // Reused: ONNX Runtime would otherwise copy each input to native memory that only the collector frees.
    private final Map<String, FloatBuffer> buffers = new HashMap<>();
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

    synchronized boolean hasOutput(String name) {
        return !closed && session.getOutputNames().contains(name);
    }

    /** Gives the graph those of the pool's tensors that it declares, and returns all its outputs by name. */
    synchronized Map<String, Tensor> runAll(Map<String, Tensor> pool) {
        requireOpen();
        Map<String, Tensor> inputs = new HashMap<>(pool);
        inputs.keySet().retainAll(session.getInputNames());
        String[] names = session.getOutputNames().toArray(new String[0]);
        Tensor[] outputs = run(inputs, names);
        Map<String, Tensor> named = new HashMap<>();
        for (int index = 0; index < names.length; index++) {
            named.put(names[index], outputs[index]);
        }
        return named;
    }

    /** Returns the named outputs, in that order. */
    synchronized Tensor[] run(Map<String, Tensor> inputs, String... outputs) {
        requireOpen();
        Map<String, OnnxTensor> tensors = new HashMap<>();
        try {
            for (Map.Entry<String, Tensor> input : inputs.entrySet()) {
                FloatBuffer buffer = fill(input.getKey(), input.getValue().values);
                tensors.put(input.getKey(), OnnxTensor.createTensor(environment, buffer, input.getValue().shape));
            }
            try (OrtSession.Result result = session.run(tensors, new HashSet<>(Arrays.asList(outputs)))) {
                Tensor[] values = new Tensor[outputs.length];
                for (int index = 0; index < outputs.length; index++) {
                    values[index] = copy((OnnxTensor) result.get(outputs[index]).get());
                }
                return values;
            }
        } catch (OrtException error) {
            throw refusal(error);
        } finally {
            tensors.values().forEach(OnnxTensor::close);
        }
    }

    private void requireOpen() {
        if (closed) {
            throw new PrivsdkException("this extractor was closed; load the model again");
        }
    }

    private FloatBuffer fill(String name, float[] values) {
        FloatBuffer buffer = buffers.get(name);
        if (buffer == null || buffer.capacity() < values.length) {
            buffer = ByteBuffer.allocateDirect(values.length * Float.BYTES).order(ByteOrder.nativeOrder()).asFloatBuffer();
            buffers.put(name, buffer);
        }
        FloatBuffer cursor = buffer.duplicate().put(values);
        cursor.flip();
        return cursor;
    }

    private Tensor copy(OnnxTensor output) {
        FloatBuffer floats = output.getFloatBuffer();
        if (floats == null) {
            throw new PrivsdkException(source + ": does not return floats; export the model again");
        }
        float[] values = new float[floats.remaining()];
        floats.get(values);
        return new Tensor(values, output.getInfo().getShape());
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
