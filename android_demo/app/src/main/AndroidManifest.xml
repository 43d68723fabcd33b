<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android">
    <uses-permission android:name="android.permission.POST_NOTIFICATIONS" />
    <uses-permission android:name="android.permission.RECEIVE_BOOT_COMPLETED" />
    <uses-permission android:name="android.permission.RECORD_AUDIO" />

    <application
        android:name="org.privsdk.demo.DemoApp"
        android:allowBackup="false"
        android:dataExtractionRules="@xml/no_transfer"
        android:extractNativeLibs="false"
        android:fullBackupContent="false"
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
            <!-- The participant's page opens the app this way. -->
            <intent-filter>
                <action android:name="android.intent.action.VIEW" />
                <category android:name="android.intent.category.DEFAULT" />
                <category android:name="android.intent.category.BROWSABLE" />
                <data android:scheme="privsdk" android:host="join" />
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

        <activity android:name="org.privsdk.demo.LicencesActivity" android:exported="false" />

        <receiver android:name="org.privsdk.demo.Reminder" android:exported="false">
            <intent-filter>
                <action android:name="android.intent.action.BOOT_COMPLETED" />
                <action android:name="android.intent.action.MY_PACKAGE_REPLACED" />
                <action android:name="android.intent.action.TIME_SET" />
                <action android:name="android.intent.action.TIMEZONE_CHANGED" />
            </intent-filter>
        </receiver>
    </application>
</manifest>
