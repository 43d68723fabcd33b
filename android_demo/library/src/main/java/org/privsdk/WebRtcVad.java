package org.privsdk;

import java.nio.ByteBuffer;

/**
 * WebRTC's voice detector, compiled from the source that Python's webrtcvad is compiled from. Its state lies in a
 * buffer that the collector owns, so there is nothing to close.
 */
final class WebRtcVad {
    /** 20 ms at 16 kHz, as in {@code vad_jni.c}. */
    static final int FRAME_SAMPLES = 320;

    static {
        System.loadLibrary("privsdk_vad");
    }

    private final ByteBuffer state = ByteBuffer.allocateDirect(stateBytes());

    WebRtcVad(int aggressiveness) {
        check(start(state, aggressiveness));
    }

    boolean isSpeech(short[] frame) {
        return check(process(state, frame)) == 1;
    }

    private static int check(int status) {
        if (status < 0) {
            throw new IllegalStateException("webrtcvad refused its input");
        }
        return status;
    }

    private static native int stateBytes();

    private static native int start(ByteBuffer state, int aggressiveness);

    private static native int process(ByteBuffer state, short[] frame);
}
