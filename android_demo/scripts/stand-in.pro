# The stand-in SDK's classes are real ones and no stubs, so they name internals that it lacks. The app names none.
-dontwarn android.hardware.**, android.icu.impl.**, android.net.connectivity.**, com.android.internal.**, com.android.modules.**
-dontwarn jdk.internal.**, sun.**
