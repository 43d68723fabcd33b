/* The native half of org.privsdk.WebRtcVad. The detector itself is fetched at build time. */

#include <jni.h>

#include "webrtc/common_audio/vad/vad_core.h"

#define FRAME_SAMPLES 320

JNIEXPORT jint JNICALL Java_org_privsdk_WebRtcVad_stateBytes(JNIEnv *env, jclass type) {
    return sizeof(VadInstT);
}

JNIEXPORT jint JNICALL Java_org_privsdk_WebRtcVad_start(JNIEnv *env, jclass type, jobject state, jint mode) {
    VadInstT *vad = (*env)->GetDirectBufferAddress(env, state);
    return WebRtcVad_InitCore(vad) ? -1 : WebRtcVad_set_mode_core(vad, mode);
}

JNIEXPORT jint JNICALL Java_org_privsdk_WebRtcVad_process(JNIEnv *env, jclass type, jobject state, jshortArray frame) {
    int16_t samples[FRAME_SAMPLES];
    (*env)->GetShortArrayRegion(env, frame, 0, FRAME_SAMPLES, samples);
    int votes = WebRtcVad_CalcVad16khz((*env)->GetDirectBufferAddress(env, state), samples, FRAME_SAMPLES);
    return votes > 0 ? 1 : votes;
}
