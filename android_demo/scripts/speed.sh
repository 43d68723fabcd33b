#!/usr/bin/env bash
# Time the Java library for the benchmark of speed, which sends requests on standard input. Speed.java describes them.
. "$(dirname "$0")/common.sh"

abi=x86_64
[ "$(uname -m)" = x86_64 ] || abi=arm64-v8a
{
    scripts/fetch.sh app webrtcvad
    [ -d build/jni/$abi ] || scripts/vad.sh
    rm -rf build/speed && mkdir -p build/speed
    path=build/speed:$(jars app gson jspecify onnxruntime)
    compile -d build/speed -cp "$path" library/src/main/java/org/privsdk/*.java scripts/Speed.java
} >&2 < /dev/null
exec java -XX:+UseSerialGC -cp "$path" -Djava.library.path=build/jni/$abi Speed ../sdk/privsdk/models
