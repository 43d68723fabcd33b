plugins {
    id("com.android.library")
}

android {
    namespace = "org.privsdk"
    compileSdk = 36
    ndkVersion = "28.2.13676358"
    defaultConfig {
        minSdk = 26
        consumerProguardFiles("consumer-rules.pro")
    }
    if (providers.gradleProperty("withoutSdk").isPresent) {
        sourceSets["main"].jniLibs.srcDir(rootProject.file("build/jni"))
    } else {
        externalNativeBuild.cmake.path = file("src/main/cpp/CMakeLists.txt")
    }
    // The measures and the licences, which scripts/fetch.sh gathers.
    sourceSets["main"].assets.srcDir(rootProject.file("build/assets"))
    // The tests need Python beside them, and test.sh runs them.
    sourceSets["test"].java.setSrcDirs(emptyList<File>())
}

dependencies {
    api("org.jspecify:jspecify:1.0.0")
    implementation("com.microsoft.onnxruntime:onnxruntime-android") {
        version {
            strictly("[1.26.0,1.29.0)")
            prefer("1.26.0")
        }
        because("later versions send telemetry")
    }
    implementation("com.google.code.gson:gson:2.13.2")
}
