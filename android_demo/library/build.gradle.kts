plugins {
    id("com.android.library")
}

val models = layout.buildDirectory.dir("models")
val copyModels by tasks.registering(Sync::class) {
    from(rootProject.file("../sdk/privsdk/models"))
    into(models.map { it.dir("privsdk") })
}
tasks.named("preBuild") { dependsOn(copyModels) }

android {
    namespace = "org.privsdk"
    compileSdk = 35
    defaultConfig {
        minSdk = 26
        consumerProguardFiles("consumer-rules.pro")
    }
    externalNativeBuild.cmake.path = file("src/main/cpp/CMakeLists.txt")
    sourceSets["main"].assets.srcDir(models)
    // The tests need Python beside them, and test.sh runs them.
    sourceSets["test"].java.setSrcDirs(emptyList<File>())
}

dependencies {
    // The Android build sends telemetry from 1.29 on.
    implementation("com.microsoft.onnxruntime:onnxruntime-android") { version { strictly("1.26.0") } }
    implementation("com.google.code.gson:gson:2.13.2")
}
