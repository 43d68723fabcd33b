<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android">
    <uses-permission android:name="android.permission.RECORD_AUDIO" />
    <uses-permission android:name="android.permission.FOREGROUND_SERVICE" />
    <uses-permission android:name="android.permission.FOREGROUND_SERVICE_MICROPHONE" />
    <uses-permission android:name="android.permission.POST_NOTIFICATIONS" />
    <uses-permission android:name="android.permission.RECEIVE_BOOT_COMPLETED" />
    <uses-permission android:name="android.permission.WAKE_LOCK" />
    <uses-permission android:name="android.permission.INTERNET" />
    <uses-permission android:name="android.permission.ACCESS_NETWORK_STATE" />

    <application
        android:name="org.privsdk.demo.DemoApp"
        android:allowBackup="false"
        android:dataExtractionRules="@xml/no_transfer"
        android:extractNativeLibs="false"
        android:icon="@mipmap/launcher"
        android:label="@string/app_name"
        android:networkSecurityConfig="@xml/network"
        android:supportsRtl="true"
        android:theme="@style/Demo">

        <activity android:name="org.privsdk.demo.MainActivity" android:exported="true" android:launchMode="singleTop">
            <intent-filter>
                <action android:name="android.intent.action.MAIN" />
                <category android:name="android.intent.category.LAUNCHER" />
            </intent-filter>
        </activity>

        <activity
            android:name="org.privsdk.demo.ConsentActivity"
            android:exported="true"
            android:label="@string/join_label"
            android:windowSoftInputMode="stateHidden|adjustResize">
            <intent-filter>
                <action android:name="android.intent.action.SEND" />
                <category android:name="android.intent.category.DEFAULT" />
                <data android:mimeType="text/plain" />
            </intent-filter>
        </activity>

        <activity
            android:name="org.privsdk.demo.BenchmarkActivity"
            android:configChanges="orientation|screenSize|screenLayout|uiMode|keyboardHidden"
            android:exported="false"
            android:launchMode="singleTask" />
        <!-- The adb shell holds DUMP and ordinary apps cannot, so none of them can open the microphone this way. -->
        <activity-alias
            android:name="org.privsdk.demo.AdbBenchmark"
            android:exported="true"
            android:permission="android.permission.DUMP"
            android:targetActivity="org.privsdk.demo.BenchmarkActivity" />

        <service
            android:name="org.privsdk.demo.RecordingService"
            android:exported="false"
            android:foregroundServiceType="microphone" />
        <service
            android:name="org.privsdk.demo.SyncJob"
            android:exported="false"
            android:permission="android.permission.BIND_JOB_SERVICE" />

        <receiver android:name="org.privsdk.demo.Alarms" android:exported="false">
            <intent-filter>
                <action android:name="android.intent.action.BOOT_COMPLETED" />
                <action android:name="android.intent.action.MY_PACKAGE_REPLACED" />
                <action android:name="android.intent.action.TIME_SET" />
                <action android:name="android.intent.action.TIMEZONE_CHANGED" />
            </intent-filter>
        </receiver>
    </application>
</manifest>
