package org.privsdk.android;

import android.content.Context;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.privsdk.Extractor;
import org.privsdk.Features;
import org.privsdk.MeasureStream;
import org.privsdk.Measures;
import org.privsdk.PrivsdkException;
import org.privsdk.Reason;
import org.privsdk.Session;
import org.privsdk.SpeechStream;
import org.privsdk.TaskKind;
import org.privsdk.Voice;

/** From the phone's microphone to vectors or measures. Audio stays in a few small buffers, and is never handed out. */
public final class Microphone {
    /** A recording holds its vectors until it ends: at most 11 MB. */
    public static final int MAX_SECONDS = 600;

    /** Among {@link Features#warnings} when the microphone was lost before the recording's end. */
    public static final String INTERRUPTED = "a call, another app or the privacy toggle took the microphone; record again";

    /** Follows a recording, on the thread that records. */
    public interface Listener {
        /**
         * Called after each hop of 190 ms.
         *
         * @param features the window that it completed, if that was speech
         * @param level the hop's RMS, from 0 to 1
         * @param nanoseconds how long detection and extraction took
         */
        void onHop(Features features, double level, long nanoseconds);
    }

    private final Context context;
    private final Extractor extractor;
    private volatile boolean paused;

    public Microphone(Context context, Extractor extractor) {
        this.context = context.getApplicationContext();
        this.extractor = extractor;
    }

    /** Ends a recording within a hop, and keeps later ones from opening the microphone. Any thread may call it. */
    public void pause() {
        paused = true;
    }

    public void resume() {
        paused = false;
    }

    public Features record(double seconds) {
        return record(seconds, (features, level, nanoseconds) -> {});
    }

    /**
     * Opens the microphone, blocks for up to {@code seconds}, and releases it. A pause or a lost microphone ends the
     * recording early, and what was heard until then is kept; a lost one adds the warning {@link #INTERRUPTED}. Without
     * vectors, {@link Features#reason} says why.
     */
    public Features record(double seconds, Listener listener) {
        requireLength(seconds);
        return record(extractor, null, sink -> new Capture(context, () -> paused, () -> false).run(seconds, sink), listener);
    }

    /**
     * Opens the microphone, blocks for {@code seconds}, and returns the measures of what it heard. Interrupting the
     * thread pauses it. A session that is paused or loses the microphone is unusable, and {@link Session#reason} says why.
     */
    public static Session measure(Context context, Measures measures, TaskKind task, double seconds) {
        requireLength(seconds);
        MeasureStream stream = measures.stream(Extractor.SAMPLE_RATE, task);
        Reason obstacle = new Capture(context, Thread.currentThread()::isInterrupted, () -> false).run(seconds, stream::push);
        return obstacle == null ? stream.flush() : stream.flush().because(obstacle);
    }

    /** With a {@code voice}, it keeps only that one's speech. */
    static Features record(
            Extractor extractor, @Nullable Voice voice, Function<Capture.Sink, @Nullable Reason> capture, Listener listener) {
        SpeechStream stream = extractor.stream(Extractor.SAMPLE_RATE, voice);
        List<Features> parts = new ArrayList<>();
        Reason obstacle = capture.apply((samples, count) -> {
            long before = System.nanoTime();
            Features features = stream.push(samples, count);
            long nanoseconds = System.nanoTime() - before;
            parts.add(features);
            listener.onHop(features, Capture.level(samples, count), nanoseconds);
        });
        parts.add(stream.flush());
        Features features = Features.join(parts);
        if (obstacle == Reason.MICROPHONE_BUSY || obstacle == null && features.reason() == Reason.NO_SIGNAL) {
            return features.because(Reason.MICROPHONE_BUSY).withWarning(INTERRUPTED);
        }
        return obstacle == null ? features : features.because(obstacle);
    }

    private static void requireLength(double seconds) {
        if (!(seconds > 0 && seconds <= MAX_SECONDS)) {
            throw new PrivsdkException("cannot record " + seconds + " seconds at once; give up to " + MAX_SECONDS);
        }
    }
}
