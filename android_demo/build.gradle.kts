plugins {
    id("com.android.application") version "8.13.0" apply false
    id("com.android.library") version "8.13.0" apply false
}

subprojects {
    if (providers.gradleProperty("withoutSdk").isPresent) {
        // The desktop jar has the same classes. The APK then lacks the runtime's native libraries.
        configurations.configureEach {
            resolutionStrategy.dependencySubstitution {
                substitute(module("com.microsoft.onnxruntime:onnxruntime-android"))
                    .using(module("com.microsoft.onnxruntime:onnxruntime:1.26.0"))
            }
        }
    }
}
