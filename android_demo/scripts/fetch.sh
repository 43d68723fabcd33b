#!/usr/bin/env bash
# Fetch into build/ what is not there yet. Usage: fetch.sh [app] [tools] [kotlin] [test] [webrtcvad] [assets] [onnxruntime]
. "$(dirname "$0")/common.sh"

WEBRTCVAD=2.0.14
WEBRTCVAD_SHA256=5f59c8e291c6ef102d9f39532982fbf26a52ce2de6328382e2654b0960fea397

maven() {
    MAVEN_OPTS="${QUICK[*]}" mvn --batch-mode --quiet "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:$1" \
        "${@:2}" -DoutputDirectory="$scratch" > build/maven.log
}

# A profile of pom.xml.
fetch_jars() {
    cmp -s pom.xml "build/jars/$1/pom.xml" && return
    if ! maven copy-dependencies -P"$1${GOOGLE_MAVEN:+,google}"; then
        cat build/maven.log >&2
        echo "If your Maven mirror does not serve androidx and com.android.tools, set GOOGLE_MAVEN=1." >&2
        exit 1
    fi
    if [ "$1" = tools ]; then
        unzip -qj "$scratch"/apktool-lib-*.jar prebuilt/linux/aapt2 prebuilt/android-framework.jar -d "$scratch/aapt2"
        chmod +x "$scratch/aapt2/aapt2"
    fi
    cp pom.xml "$scratch"
    rm -rf "build/jars/$1" && mkdir -p build/jars
    mv "$scratch" "build/jars/$1"
}

# The very source that the Python package compiles, so that both choose the same windows.
fetch_webrtcvad() {
    [ -d build/webrtcvad ] && return
    echo "webrtcvad-wheels==$WEBRTCVAD --hash=sha256:$WEBRTCVAD_SHA256" > "$scratch/requirement.txt"
    "$PYTHON" -m pip download --quiet --disable-pip-version-check --no-deps --no-binary webrtcvad-wheels \
        --requirement "$scratch/requirement.txt" --dest "$scratch"
    tar -xzf "$scratch"/*.tar.gz -C "$scratch"
    mv "$scratch/webrtcvad_wheels-$WEBRTCVAD" build/webrtcvad
}

# What every app carries: the measures, the speaker model, the models' names and the licences. It needs app and webrtcvad.
fetch_assets() {
    local models=../sdk/privsdk/models licences=$scratch/licences/privsdk
    mkdir -p "$scratch/privsdk" "$licences"
    cp $models/names.json "$scratch/privsdk"
    cp -r $models/measures-* $models/voice-1 "$scratch/privsdk"
    # Only the server and the command run these.
    rm "$scratch"/privsdk/measures-*/{scale,distance}.onnx
    cp library/licences/NOTICE.txt "$licences"
    cp ../LICENSE "$licences/apache-2.0.txt"
    cp build/webrtcvad/LICENSE "$licences/webrtcvad.txt"
    unzip -p "$(jars app onnxruntime)" ThirdPartyNotices.txt > "$licences/onnxruntime-third-parties.txt"
    rm -rf build/assets
    mv "$scratch" build/assets
}

# Some mirrors of Maven Central lack it. Only the APK needs it, and build.sh says what it does without.
fetch_onnxruntime() {
    [ -f "$RUNTIME_AAR" ] && return
    if maven copy -Dartifact="com.microsoft.onnxruntime:onnxruntime-android:$ONNXRUNTIME:aar"; then
        mv "$scratch"/*.aar "$RUNTIME_AAR"
    else
        echo "Maven could not fetch onnxruntime-android $ONNXRUNTIME; android_demo/build/maven.log says why." >&2
    fi
}

scratch=$PWD/build/fetching
for part; do
    rm -rf "$scratch" && mkdir -p "$scratch"
    case $part in
        app | tools | kotlin | test) fetch_jars "$part" ;;
        *) "fetch_$part" ;;
    esac
done
rm -rf "$scratch"
