#!/usr/bin/env bash
# Compile webrtcvad for Android into build/jni, with plain clang and no NDK.
# It is integer arithmetic and needs no C library, so the files that a phone loads also load on Linux, in the tests.
. "$(dirname "$0")/common.sh"

source=build/webrtcvad/cbits

for abi in $ALL_ABIS; do
    case $abi in
        arm64-v8a) target=(--target=aarch64-linux-android$MIN_SDK) ;;
        # With the division instruction, which saves linking the compiler's own library.
        armeabi-v7a) target=(--target=armv7a-linux-androideabi$MIN_SDK -mcpu=cortex-a7 -meabi gnu) ;;
        x86_64) target=(--target=x86_64-linux-android$MIN_SDK) ;;
    esac
    mkdir -p "build/jni/$abi"
    clang "${target[@]}" -O2 -fwrapv -DNDEBUG -ffreestanding -nostdlibinc -fPIC -fvisibility=hidden \
        -ffunction-sections -fdata-sections -fno-unwind-tables -fno-asynchronous-unwind-tables \
        -I scripts/libc -I $source -I "$JDK/include" -I "$JDK/include/linux" \
        -shared -nostdlib -fuse-ld=lld -s \
        -Wl,--no-undefined,--gc-sections,-z,max-page-size=16384,-soname,libprivsdk_vad.so \
        library/src/main/cpp/vad_jni.c scripts/libc/string.c $source/webrtc/common_audio/vad/vad_*.c \
        $source/webrtc/common_audio/signal_processing/{division_operations,energy,get_scaling_square,resample_*}.c \
        -o "build/jni/$abi/libprivsdk_vad.so"
done
