#!/usr/bin/env bash
# Build the library as a Maven repository and the demo as a signed APK, without Google's SDK. See docs/reference/android.md.
#   ABIS           which processors the APK runs on, of arm64-v8a, armeabi-v7a and x86_64; by default the first
#   MODELS         which models it carries, by their ids; by default sealed-5
#   GOOGLE_MAVEN   set it to add Google's Maven repository, unless your mirror serves its artifacts
#   KEYSTORE       your signing key, with KEYSTORE_PASSWORD; by default a throwaway one
[ -z "${KEYSTORE:-}" ] || KEYSTORE=$(realpath -e "$KEYSTORE") || exit 1
. "$(dirname "$0")/scripts/common.sh"

for program in javac mvn clang ld.lld zip unzip zipalign apksigner; do
    command -v $program > /dev/null && continue
    echo "$program is missing; on Debian: apt-get install default-jdk maven clang lld zip unzip zipalign apksigner" >&2
    exit 1
done
ABIS=${ABIS:-arm64-v8a}
MODELS=${MODELS:-sealed-5}
for abi in $ABIS; do
    [[ " $ALL_ABIS " == *" $abi "* ]] || { echo "$abi has no speech detector; give any of: $ALL_ABIS" >&2; exit 1; }
done
for model in $MODELS; do
    [ -f "../sdk/privsdk/models/$model/model.json" ] || { echo "$model is not in sdk/privsdk/models" >&2; exit 1; }
done

# Gradle takes the package from build.gradle.kts, and refuses a manifest that names one. These tools need it named.
manifest_of() {
    sed "s/<manifest /<manifest package=\"$2\" /" "$1/src/main/AndroidManifest.xml"
}

unpack() {
    local aar
    for aar; do unzip -q "$aar" -d "$stage/aars/$(basename "$aar" .aar)"; done
}

build_library() {
    local source=library/src/main/java/org/privsdk own=$stage/study-resources
    mkdir -p $stage/{library,study,aars} $own
    unpack build/jars/app/*.aar
    # The core first, and without Android's classes: that keeps it pure.
    compile -d $stage/library -cp "$(jars app gson jspecify onnxruntime)" $source/{.,study}/*.java
    compile -d $stage/library -cp "$stage/library:$(jars app gson jspecify):$android" $source/android/*.java
    # A library's R has no constants, and is not packed: each app makes its own.
    manifest_of study org.privsdk.android > $own/AndroidManifest.xml
    $aapt2 compile --dir study/src/main/res -o $own/resources.zip
    $aapt2 link -I $framework --manifest $own/AndroidManifest.xml --non-final-ids --java $own \
        --output-text-symbols $stage/study-R.txt -o $own/resources.apk $own/resources.zip
    compile -d $stage/study -cp "$stage/library:$(dependencies):$android" -sourcepath $own -implicit:none \
        study/src/main/java/**/*.java
    rm -rf build/repository
    "$PYTHON" scripts/publish.py $stage build/repository "$VERSION" $ONNXRUNTIME $MIN_SDK
}

# The demo takes the library as any app does, from its AARs.
compile_app() {
    local name folder packages overlays=()
    mkdir -p $stage/{app,generated,assets}
    for name in core study $(printf 'model-%s ' $MODELS); do unpack build/repository/org/privsdk/privsdk-"$name"/*/*.aar; done
    cp -r $stage/aars/privsdk-*/assets/* $stage/assets
    manifest_of app org.privsdk.demo > $stage/own-manifest.xml
    merge_manifests $stage/AndroidManifest.xml $stage/aars/*/AndroidManifest.xml
    for folder in $stage/aars/*/res; do
        $aapt2 compile --dir "$folder" -o "$folder.zip"
        overlays+=(-R "$folder.zip")
    done
    $aapt2 compile --dir app/src/main/res -o $stage/resources.zip
    # Only these libraries' code reads resources.
    packages=org.privsdk.android:androidx.work:androidx.startup:androidx.core:androidx.lifecycle.runtime
    $aapt2 link -I $framework --manifest $stage/AndroidManifest.xml --version-code 2 --version-name "$VERSION" \
        -A $stage/assets --java $stage/generated --extra-packages $packages \
        --auto-add-overlay "${overlays[@]}" -R $stage/resources.zip -o $stage/resources.apk
    compile -d $stage/app -cp "$(dependencies):$android" app/src/main/java/**/*.java $stage/generated/**/*.java
}

# Without shrinking, which would take minutes and save a megabyte. Gradle's release build runs R8.
dex_app() {
    mkdir -p $stage/apk
    (cd $stage/app && zip -qr ../app.jar .)
    # ONNX Runtime's classes come from its desktop jar, which has the same source as the AAR.
    java "${QUICK[@]}" -cp "$(jars tools builder)" com.android.tools.r8.D8 --release --min-api $MIN_SDK \
        --lib "$android" --lib "$JDK" --output $stage/apk $stage/app.jar $stage/aars/*/classes.jar build/jars/app/*.jar
}

pack_app() {
    local abi
    for abi in $ABIS; do
        mkdir -p "$stage/apk/lib/$abi"
        cp $stage/aars/privsdk-core-*/jni/"$abi"/*.so "$stage/apk/lib/$abi"
        [ ! -f "$RUNTIME_AAR" ] || unzip -qj "$RUNTIME_AAR" "jni/$abi/*.so" -d "$stage/apk/lib/$abi"
    done
    # Kotlin's coroutines find the main thread through these.
    unzip -q "$(jars app kotlinx-coroutines-android)" 'META-INF/services/*' -d $stage/apk
    unzip -q $stage/resources.apk -d $stage/apk
    # Native libraries are stored whole and on 16 KB pages, so that Android maps them straight from the APK.
    # zipalign pads every file that is stored whole, so the small pictures are compressed.
    (cd $stage/apk && zip -qrD -n .so:.arsc ../unaligned.apk .)
    zipalign 16384 $stage/unaligned.apk $stage/aligned.apk

    if [ -z "${KEYSTORE:-}" ]; then
        export KEYSTORE=build/throwaway.keystore KEYSTORE_PASSWORD=throwaway
        [ -f $KEYSTORE ] || keytool -genkeypair -keystore $KEYSTORE -storepass:env KEYSTORE_PASSWORD -alias demo \
            -keyalg EC -validity 10000 -dname "CN=privsdk demo" 2> /dev/null
    fi
    apksigner sign --ks "$KEYSTORE" --ks-pass env:KEYSTORE_PASSWORD --v1-signing-enabled false \
        --v4-signing-enabled false --out $stage/signed.apk $stage/aligned.apk
    mv $stage/signed.apk "$(apk)"
    rm -r $stage/{unaligned,aligned}.apk $stage/apk/lib
}

scripts/fetch.sh app tools webrtcvad assets onnxruntime
android=$(jars tools android-all)
rm -rf $stage build/*.apk
scripts/vad.sh
build_library
compile_app
dex_app
pack_app
echo "Built android_demo/$(apk), and version $VERSION of the library in android_demo/build/repository."
[ -f "$RUNTIME_AAR" ] || echo "That APK lacks ONNX Runtime's native libraries. It is for test.sh, and cannot run on a phone." >&2
