<?xml version="1.0" encoding="utf-8"?>
<ScrollView xmlns:android="http://schemas.android.com/apk/res/android" style="@style/Page" android:keepScreenOn="true">
    <LinearLayout style="@style/Row" android:padding="16dp">
        <TextView style="@style/Row.Text.Heading" android:text="@string/benchmark" />
        <TextView style="@style/Row.Text" android:text="@string/benchmark_text" />
        <Button android:id="@+id/quick" style="@style/Row.Button" android:text="@string/benchmark_quick" />
        <Button android:id="@+id/full" style="@style/Row.Button" android:text="@string/benchmark_full" />
        <Button
            android:id="@+id/export" style="@style/Row.Button" android:enabled="false" android:text="@string/export" />
        <TextView android:id="@+id/result" style="@style/Row.Text.Data" />
    </LinearLayout>
</ScrollView>
