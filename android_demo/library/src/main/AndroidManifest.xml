<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android" xmlns:tools="http://schemas.android.com/tools">
    <uses-permission android:name="android.permission.RECORD_AUDIO" />

    <application>
        <!-- It starts ONNX Runtime's telemetry, in an app that forces 1.29 or later past this library's pin. -->
        <provider
            android:name="ai.onnxruntime.TelemetryInitializer"
            android:authorities="${applicationId}.onnxruntime_telemetry"
            tools:ignore="MissingClass"
            tools:node="remove" />
    </application>
</manifest>
