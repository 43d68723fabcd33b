plugins {
    id("com.android.application")
}

android {
    namespace = "org.privsdk.demo"
    compileSdk = 35
    defaultConfig {
        minSdk = 26
        targetSdk = 35
        versionCode = 1
        versionName = "0.1.0"
    }
    buildTypes["release"].apply {
        isMinifyEnabled = true
        proguardFiles(getDefaultProguardFile("proguard-android-optimize.txt"), "proguard-rules.pro")
    }
    // The tests need Python beside them, and test.sh runs them.
    sourceSets["test"].java.setSrcDirs(emptyList<File>())
}

dependencies {
    implementation(project(":library"))
    implementation("com.google.code.gson:gson:2.13.2")
}
