// For Android Studio. scripts/gradle.sh runs these files without Google's SDK, and then from Maven's mirror alone.
pluginManagement {
    repositories {
        if (!providers.gradleProperty("withoutSdk").isPresent) google()
        mavenCentral()
    }
}
dependencyResolutionManagement {
    repositories {
        if (!providers.gradleProperty("withoutSdk").isPresent) google()
        mavenCentral()
    }
}
rootProject.name = "privsdk-android"
include(":library", ":study", ":app")
