plugins {
    id("com.android.application")
}

val models = layout.buildDirectory.dir("models")
val copyModels by tasks.registering(Sync::class) {
    from(rootProject.file("../sdk/privsdk/models")) { include("sealed-5/**") }
    into(models.map { it.dir("privsdk") })
}
tasks.named("preBuild") { dependsOn(copyModels) }

android {
    namespace = "org.privsdk.demo"
    compileSdk = 36
    ndkVersion = "28.2.13676358"
    defaultConfig {
        minSdk = 26
        targetSdk = 36
        versionCode = 2
        versionName = "0.1.0"
        // Add x86_64 for an emulator. Each processor takes another copy of ONNX Runtime.
        ndk.abiFilters += "arm64-v8a"
    }
    buildTypes["release"].apply {
        isMinifyEnabled = true
        proguardFiles(getDefaultProguardFile("proguard-android-optimize.txt"), "proguard-rules.pro")
        if (providers.gradleProperty("withoutSdk").isPresent) proguardFiles("../scripts/stand-in.pro")
    }
    // The desktop jar that scripts/gradle.sh builds with holds these.
    packaging.resources.excludes += "ai/onnxruntime/native/**"
    lint {
        checkDependencies = true
        // These ask the network for newer versions. The pins are chosen.
        disable += setOf("AndroidGradlePluginVersion", "GradleDependency", "NewerVersionAvailable")
    }
    sourceSets["main"].assets.srcDir(models)
    // The tests need Python beside them, and test.sh runs them.
    sourceSets["test"].java.setSrcDirs(emptyList<File>())
}

dependencies {
    implementation(project(":study"))
    implementation("com.google.code.gson:gson:2.13.2")
}
