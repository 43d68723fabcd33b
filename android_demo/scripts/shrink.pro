# What the Android Gradle plugin's own defaults would say, for ProGuard.
-dontoptimize
-dontnote
-keepattributes Signature,InnerClasses,EnclosingMethod,*Annotation*,SourceFile,LineNumberTable
-keepclassmembers enum * {
    public static **[] values();
    public static ** valueOf(java.lang.String);
}
# dx does not rewrite lambdas, and Android cannot run them as javac wrote them.
-target 1.7
# Annotations that only a compiler reads.
-dontwarn com.google.errorprone.annotations.**
# ProGuard cannot resolve a method handle's invokeExact, which takes any signature.
-dontwarn ai.onnxruntime.platform.Fp16Conversions
