plugins {
    id("com.android.library")
}

android {
    namespace = "org.privsdk.android"
    resourcePrefix = "privsdk_"
    compileSdk = 36
    defaultConfig.minSdk = 26
    // The tests need Python beside them, and test.sh runs them.
    sourceSets["test"].java.setSrcDirs(emptyList<File>())
}

dependencies {
    api(project(":library"))
    api("androidx.work:work-runtime:2.10.0")
}
