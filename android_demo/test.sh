#!/usr/bin/env bash
# Test what build.sh built: the APK, the library on the JVM, and the service and the app under Robolectric.
# Usage: test.sh [apk] [library] [app]. PYTHON must have privsdk with the extras server and train.
. "$(dirname "$0")/scripts/common.sh"

out=build/test
[ -f "$(apk)" ] || { echo "Nothing is built; run android_demo/build.sh first." >&2; exit 1; }
PYTHON=$("$PYTHON" -c 'import sys; print(sys.executable)')
scripts/fetch.sh test

# Run the tests under these folders. The detector is the very file that an x86_64 or arm64 phone loads.
junit() {
    local folders=$1 path=$2 abi=x86_64
    [ "$(uname -m)" = x86_64 ] || abi=arm64-v8a
    java "${QUICK[@]}" -cp "$path" "${@:3}" -Djava.library.path=build/jni/$abi \
        -Dprivsdk.repository="$(realpath ..)" -Dprivsdk.python="$PYTHON" org.junit.runner.JUnitCore \
        $(find $folders -name '*Test.java' -printf '%P\n' | sed 's/\.java$//; s|/|.|g' | sort | grep -E "${ONLY:-.}")
}

test_apk() {
    apksigner verify "$(apk)"
    zipalign -c 16384 "$(apk)"
    "$PYTHON" scripts/check_apk.py "$(apk)" $aapt2
    # A later ONNX Runtime declares the first of these providers, and only the second may remain.
    mkdir -p $out
    merge_manifests $out/merged.xml $stage/aars/privsdk-core-*/AndroidManifest.xml ../tests/android/fixtures/providers.xml
    [ "$(grep -o 'ai.onnxruntime.[A-Z][A-Za-z]*' $out/merged.xml)" = ai.onnxruntime.Control ] ||
        { echo "The library's manifest does not remove the provider of telemetry." >&2; exit 1; }
}

test_library() {
    local path
    path=$out/library:$(join $stage/aars/privsdk-core-*/classes.jar build/jars/test/junit-4.13*.jar)
    path+=:$(jars app gson jspecify onnxruntime):$(jars test hamcrest-core)
    rm -rf $out/library $out/parity && mkdir -p $out/library
    compile -d $out/library -cp "$path" library/src/test/java/**/*.java
    "$PYTHON" ../tests/android/parity.py $out/parity ${PARITY_AUDIO:-}
    junit library/src/test/java "$path" -Dprivsdk.parity=$out/parity
}

# The guide's snippets, which GuideTest runs.
compile_guide() {
    awk -v folder=$out/sources '/^```$/ { file = "" } file { print > file } /^```(java|kotlin) / { file = folder "/" $2 }' \
        ../docs/reference/android.md
    scripts/fetch.sh kotlin
    java "${QUICK[@]}" -cp 'build/jars/kotlin/*' org.jetbrains.kotlin.cli.jvm.K2JVMCompiler -no-stdlib -no-reflect \
        -Werror -cp "$(dependencies):$(jars tools android-all)" -d $out/app $out/sources/*.kt
}

test_app() {
    local path config=$out/app/com/android/tools
    rm -rf $out/app $out/sources && mkdir -p $config $out/sources
    path=$out/app:$stage/app:$(dependencies):$(jars tools android-all)
    path+=:$(printf '%s\n' build/jars/test/*.jar | grep -v instrumented | paste -sd:)
    scripts/androidx-test.sh $out/sources
    compile_guide
    compile -d $out/app -cp "$path" -sourcepath library/src/test/java {app,study}/src/test/java/**/*.java \
        $out/sources/**/*.java
    cp app/src/test/resources/* $out/app
    printf '%s\n' android_custom_package=org.privsdk.demo android_merged_manifest=$stage/AndroidManifest.xml \
        android_resource_apk=$stage/resources.apk android_merged_assets=$stage/assets > $config/test_config.properties
    junit "app/src/test/java study/src/test/java" "$path" \
        -Drobolectric.offline=true -Drobolectric.dependency.dir=build/jars/test \
        -Drobolectric.graphicsMode=LEGACY -Drobolectric.sqliteMode=LEGACY -Drobolectric.conscryptMode=OFF \
        --add-opens=java.base/{java.io,java.lang,java.util,jdk.internal.access}=ALL-UNNAMED
}

for part in ${@:-apk library app}; do "test_$part"; done
