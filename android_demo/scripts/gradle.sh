#!/usr/bin/env bash
# Run Gradle against a stand-in for Google's SDK, after build.sh. It needs Gradle 9, and a Maven mirror that also serves
# Google's artifacts. Usage: gradle.sh pin | gradle.sh TASK..., such as :app:lintRelease :app:assembleRelease
# The stand-in has Android 15's classes under the name of 16, and no NDK, so the speech detector is build.sh's.
. "$(dirname "$0")/common.sh"

gradle=("${GRADLE:-gradle}" --no-daemon --max-workers 1 --console plain "-Dorg.gradle.jvmargs=-Xmx4g ${QUICK[*]}")
export JAVA_HOME=$JDK
if [ "$*" = pin ]; then
    exec "${gradle[@]}" --quiet --project-dir scripts/pin -PlibraryVersion="$VERSION" dependencies
fi

export ANDROID_HOME=$PWD/build/sdk
platform=$ANDROID_HOME/platforms/android-$TARGET_SDK
tools=$ANDROID_HOME/build-tools/35.0.0
if [ ! -f "$platform/android.jar" ]; then
    mkdir -p "$platform/data/res" "$tools/lib" "$ANDROID_HOME/platform-tools"
    printf '%s\n' AndroidVersion.ApiLevel=$TARGET_SDK Pkg.Revision=1 Platform.Version=16 > "$platform/source.properties"
    printf '%s\n' ro.build.version.{sdk=$TARGET_SDK,codename=REL,release=16} > "$platform/build.prop"
    echo Pkg.Revision=35.0.0 | tee "$tools/source.properties" > "$ANDROID_HOME/platform-tools/source.properties"
    # The plugin only checks that these exist. It takes aapt2 and R8 from Maven.
    touch "$platform/framework.aidl" "$tools"/{aapt,aapt2,aidl,dexdump,zipalign,split-select,llvm-rs-cc,bcc_compat,lld}
    touch "$tools"/{{arm,i686,mipsel}-linux-android-ld,{aarch64,x86_64}-linux-android-ld,arm-linux-androideabi-ld}
    mkdir -p "$tools"/renderscript/{include,clang-include}
    "$PYTHON" scripts/android_jar.py "$(jars tools android-all)" $framework "$JDK" "$platform/android.jar" "$tools"
fi
exec "${gradle[@]}" -PwithoutSdk -Pandroid.builder.sdkDownload=false "$@"
