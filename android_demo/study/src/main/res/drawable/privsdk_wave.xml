<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="24dp" android:height="24dp" android:viewportWidth="24" android:viewportHeight="24">
    <path
        android:pathData="M4,10v4 M8,6v12 M12,3v18 M16,8v8 M20,11v2"
        android:strokeColor="#FFFFFF" android:strokeLineCap="round" android:strokeWidth="2" />
</vector>
