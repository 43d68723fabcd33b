#!/usr/bin/env bash
# Build the library as a Maven repository and the demo as a signed APK, without Google's SDK. See docs/android.md.
#   ABIS       which processors the APK runs on; by default arm64-v8a, armeabi-v7a and x86_64
#   KEYSTORE   your signing key, with KEYSTORE_PASSWORD; by default a throwaway one
[ -z "${KEYSTORE:-}" ] || KEYSTORE=$(realpath -e "$KEYSTORE") || exit 1
. "$(dirname "$0")/scripts/common.sh"

for program in javac mvn clang ld.lld zip unzip zipalign apksigner; do
    command -v $program > /dev/null && continue
    echo "$program is missing; on Debian: apt-get install default-jdk maven clang lld zip unzip zipalign apksigner" >&2
    exit 1
done

stage=build/stage
aapt2=build/jars/aapt2/aapt2

# Gradle takes the package from build.gradle.kts, and refuses a manifest that names one. aapt2 needs it named.
manifest_of() {
    sed "s/<manifest /<manifest package=\"$2\" /" "$1/src/main/AndroidManifest.xml"
}

build_library() {
    local source=library/src/main aar=$stage/aar release=build/repository/org/privsdk/privsdk/$VERSION
    mkdir -p $stage/library $aar/assets "$release"
    # The core first, and without Android's classes: that keeps it pure.
    compile -d $stage/library -cp "$(jars gson onnxruntime)" $source/java/org/privsdk/{.,study}/*.java
    compile -d $stage/library -cp "$stage/library:$(jars gson):$android" $source/java/org/privsdk/android/*.java
    (cd $stage/library && zip -qr ../aar/classes.jar .)
    manifest_of library org.privsdk |
        sed "s|</manifest>|    <uses-sdk android:minSdkVersion=\"$MIN_SDK\" />\n&|" > $aar/AndroidManifest.xml
    cp library/consumer-rules.pro $aar/proguard.txt
    touch $aar/R.txt
    cp -r build/jni $aar/jni
    cp -r ../sdk/privsdk/models $aar/assets/privsdk
    mkdir $aar/assets/licences
    cp ../LICENSE $aar/assets/licences/privsdk.txt
    cp build/webrtcvad/LICENSE $aar/assets/licences/webrtcvad.txt
    (cd $aar && zip -qrD ../library.aar .)
    mv $stage/library.aar "$release/privsdk-$VERSION.aar"
    sed "s/@VERSION@/$VERSION/; s/@ONNXRUNTIME@/$ONNXRUNTIME/" library/pom.xml.in > "$release/privsdk-$VERSION.pom"
}

compile_app() {
    mkdir -p $stage/app $stage/generated
    manifest_of app org.privsdk.demo > $stage/AndroidManifest.xml
    $aapt2 compile --dir app/src/main/res -o $stage/resources.zip
    $aapt2 link -I build/jars/aapt2/android-framework.jar --manifest $stage/AndroidManifest.xml \
        --min-sdk-version $MIN_SDK --target-sdk-version $TARGET_SDK --version-code 1 --version-name "$VERSION" \
        -A $stage/aar/assets --java $stage/generated --proguard $stage/manifest.pro \
        -o $stage/resources.apk $stage/resources.zip
    compile -d $stage/app -cp "$stage/aar/classes.jar:$(jars gson):$android" \
        app/src/main/java/**/*.java $stage/generated/**/*.java
}

dex_app() {
    mkdir -p $stage/apk
    # ONNX Runtime's classes come from its desktop jar: the same source as the AAR's, compiled for a Java that dx reads.
    java "${QUICK[@]}" -cp "$(jars proguard-base proguard-core gson json kotlin-{stdlib,metadata-jvm} log4j-{api,core})" \
        proguard.ProGuard @scripts/shrink.pro @$stage/manifest.pro @$stage/aar/proguard.txt @app/proguard-rules.pro \
        -injars $stage/app -injars $stage/aar/classes.jar \
        -injars "$(jars gson)(com/**.class)" -injars "$(jars onnxruntime)(ai/**.class)" \
        -libraryjars "$android(android/**.class)" \
        -libraryjars "$(printf '<java.home>/jmods/java.%s.jmod\n' base logging sql | paste -sd:)" \
        -outjars $stage/shrunk.jar > $stage/proguard.log || { cat $stage/proguard.log >&2; exit 1; }
    java "${QUICK[@]}" -cp "$(jars dalvik-dx)" com.android.dx.command.Main \
        --dex --min-sdk-version=$MIN_SDK --output=$stage/apk/classes.dex $stage/shrunk.jar
}

pack_app() {
    local abi runtime=build/onnxruntime-android-$ONNXRUNTIME.aar
    [ -f $runtime ] || runtime=build/onnxruntime-unity-$ONNXRUNTIME.aar
    for abi in ${ABIS:-$ALL_ABIS}; do
        mkdir -p "$stage/apk/lib/$abi"
        cp "$stage/aar/jni/$abi"/*.so "$stage/apk/lib/$abi"
        unzip -qj $runtime "jni/$abi/*.so" -d "$stage/apk/lib/$abi"
    done
    mkdir -p $stage/apk/assets/licences
    unzip -p "$(jars onnxruntime)" ThirdPartyNotices.txt > $stage/apk/assets/licences/onnxruntime.txt
    cp $stage/resources.apk $stage/unaligned.apk
    # Native libraries are stored whole and on 16 KB pages, so that Android maps them straight from the APK.
    (cd $stage/apk && zip -qrD -n .so ../unaligned.apk .)
    zipalign 16384 $stage/unaligned.apk $stage/aligned.apk

    if [ -z "${KEYSTORE:-}" ]; then
        export KEYSTORE=build/throwaway.keystore KEYSTORE_PASSWORD=throwaway
        [ -f $KEYSTORE ] || keytool -genkeypair -keystore $KEYSTORE -storepass:env KEYSTORE_PASSWORD -alias demo \
            -keyalg EC -validity 10000 -dname "CN=privsdk demo" 2> /dev/null
    fi
    apksigner sign --ks "$KEYSTORE" --ks-pass env:KEYSTORE_PASSWORD --v1-signing-enabled false \
        --v4-signing-enabled false --out $stage/signed.apk $stage/aligned.apk
    mv $stage/signed.apk build/privsdk-demo.apk
    rm -r $stage/{unaligned,aligned}.apk $stage/apk/lib
}

scripts/fetch.sh jars webrtcvad onnxruntime
android=$(jars android-all)
rm -rf $stage
scripts/vad.sh
build_library
compile_app
dex_app
pack_app
echo "Built android_demo/build/privsdk-demo.apk, and org.privsdk:privsdk:$VERSION in android_demo/build/repository."
