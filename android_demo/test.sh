#!/usr/bin/env bash
# Test what build.sh built: the APK, the library on the JVM, and the app under Robolectric.
# Usage: test.sh [apk] [library] [app]. PYTHON must have privsdk with the extras server and train.
. "$(dirname "$0")/scripts/common.sh"

stage=build/stage
out=build/test
[ -f build/privsdk-demo.apk ] || { echo "Nothing is built; run android_demo/build.sh first." >&2; exit 1; }
PYTHON=$("$PYTHON" -c 'import sys; print(sys.executable)')

# Run the tests under a source folder. The detector is the very file that an x86_64 or arm64 phone loads.
junit() {
    local sources=$1 path=$2 abi=x86_64
    [ "$(uname -m)" = x86_64 ] || abi=arm64-v8a
    java "${QUICK[@]}" -cp "$path" "${@:3}" -Djava.library.path="$stage/aar/jni/$abi" \
        -Dprivsdk.repository="$(realpath ..)" -Dprivsdk.python="$PYTHON" org.junit.runner.JUnitCore \
        $(cd "$sources" && printf '%s\n' **/*Test.java | sed 's/\.java$//; s|/|.|g' | grep "${ONLY:-.}")
}

test_apk() {
    apksigner verify build/privsdk-demo.apk
    zipalign -c 16384 build/privsdk-demo.apk
    "$PYTHON" scripts/check_apk.py build/privsdk-demo.apk build/jars/aapt2/aapt2
}

test_library() {
    local path
    path=$out/library:$stage/aar/classes.jar:$(jars gson onnxruntime hamcrest-core):$(echo build/jars/junit-4.13*.jar)
    rm -rf $out/library $out/parity && mkdir -p $out/library
    compile -d $out/library -cp "$path" library/src/test/java/**/*.java
    "$PYTHON" ../tests/android/parity.py $out/parity ${PARITY_AUDIO:-}
    junit library/src/test/java "$path" -Dprivsdk.parity=$out/parity
}

test_app() {
    local path config=$out/app/com/android/tools
    path=$out/app:$stage/app:$stage/aar/classes.jar:$(printf '%s\n' build/jars/*.jar | grep -Ev 'dalvik|proguard|apktool|instrumented' | paste -sd:)
    rm -rf $out/app $out/sources && mkdir -p $config $out/sources
    scripts/androidx-test.sh $out/sources
    # The guide's snippets, which GuideTest calls.
    awk -v folder=$out/sources '/^```$/ { file = "" } file { print > file } /^```java / { file = folder "/" $2 }' \
        ../docs/android.md
    compile -d $out/app -cp "$path" -sourcepath library/src/test/java app/src/test/java/**/*.java $out/sources/**/*.java
    cp app/src/test/resources/* $out/app
    printf '%s\n' android_custom_package=org.privsdk.demo android_merged_manifest=$stage/AndroidManifest.xml \
        android_resource_apk=$stage/resources.apk android_merged_assets=$stage/aar/assets > $config/test_config.properties
    junit app/src/test/java "$path" -Drobolectric.offline=true -Drobolectric.dependency.dir=build/jars \
        -Drobolectric.graphicsMode=LEGACY -Drobolectric.sqliteMode=LEGACY -Drobolectric.conscryptMode=OFF \
        --add-opens=java.base/{java.io,java.lang,java.util,jdk.internal.access}=ALL-UNNAMED
}

for part in ${@:-apk library app}; do "test_$part"; done
