# ONNX Runtime's native code finds its classes, fields and constructors by name.
-keep class ai.onnxruntime.** { *; }
# So does the speech detector's.
-keepclasseswithmembernames class org.privsdk.** { native <methods>; }
