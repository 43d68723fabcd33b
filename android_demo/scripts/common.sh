# Sourced by every script here: the folder, the versions and the Java tools.
set -euo pipefail
shopt -s globstar
cd "$(dirname "${BASH_SOURCE[0]}")/.."

PYTHON=${PYTHON:-python3}
VERSION=$(sed -n 's/^__version__ = "\(.*\)"$/\1/p' ../sdk/privsdk/__init__.py)
MIN_SDK=26
TARGET_SDK=36
# The Android build sends telemetry from 1.29 on.
ONNXRUNTIME=1.26.0
RUNTIME_AAR=build/onnxruntime-android-$ONNXRUNTIME.aar
ALL_ABIS="arm64-v8a armeabi-v7a x86_64"
JDK=$(dirname "$(dirname "$(realpath "$(command -v javac || echo javac)")")")

stage=build/stage
aapt2=build/jars/tools/aapt2/aapt2
framework=build/jars/tools/aapt2/android-framework.jar

# These JVMs live for seconds: the optimising compiler would cost more than it saves.
QUICK=(-XX:TieredStopAtLevel=1 -XX:+UseSerialGC)

join() {
    (IFS=:; echo "$*")
}

# Print the class path of the jars with these names, from one profile of pom.xml. Usage: jars PROFILE NAME...
jars() {
    local name paths=()
    for name in "${@:2}"; do paths+=(build/jars/"$1/$name"-[0-9]*.jar); done
    join "${paths[@]}"
}

# Print the class path of all that the app depends on.
dependencies() {
    join $stage/aars/*/classes.jar build/jars/app/*.jar
}

# Write the demo's manifest, merged with those of libraries. Usage: merge_manifests OUTPUT MANIFEST...
merge_manifests() {
    java "${QUICK[@]}" -cp 'build/jars/tools/*' com.android.manifmerger.Merger --log ERROR --remove-tools-declarations \
        --main $stage/own-manifest.xml --libs "$(join "${@:2}")" --out "$1" --placeholder applicationId=org.privsdk.demo \
        --property MIN_SDK_VERSION=$MIN_SDK --property TARGET_SDK_VERSION=$TARGET_SDK
}

apk() {
    if [ -f "$RUNTIME_AAR" ]; then echo build/privsdk-demo.apk; else echo build/privsdk-demo-without-runtime.apk; fi
}

# Java 8, which is what Android 8 has the classes of. Any warning fails, except one that javac cannot turn off:
# JSpecify's annotations name a target from Java 9.
compile() {
    local said
    said=$(javac "${QUICK[@]/#/-J}" --release 8 -encoding UTF-8 -proc:none -Xlint:all,-options,-classfile,-path "$@" 2>&1) &&
        ! grep -qvE '^$|unknown enum constant ElementType.MODULE|^[0-9]+ warnings?$' <<< "$said" && return
    echo "$said" >&2
    return 1
}
