// For Android Studio. These files have never been run; build.sh is the tested build.
pluginManagement {
    repositories {
        google()
        mavenCentral()
    }
}
dependencyResolutionManagement {
    repositories {
        google()
        mavenCentral()
    }
}
rootProject.name = "privsdk-android"
include(":library", ":app")
