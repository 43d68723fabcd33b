<?xml version="1.0" encoding="utf-8"?>
<ScrollView xmlns:android="http://schemas.android.com/apk/res/android" android:id="@+id/page" style="@style/Page">
    <LinearLayout style="@style/Row" android:padding="16dp">
        <LinearLayout android:id="@+id/recording" style="@style/Row">
            <TextView style="@style/Row.Text.Heading" android:text="@string/tasks_heading" />
            <TextView android:id="@+id/feedback" style="@style/Row.Text" android:accessibilityLiveRegion="polite" />
            <LinearLayout android:id="@+id/tasks" style="@style/Row" />
            <TextView android:id="@+id/how" style="@style/Row.Text" />
            <TextView android:id="@+id/prompt" style="@style/Row.Text" android:textSize="22sp" />
            <Button android:id="@+id/start" style="@style/Row.Button" android:text="@string/start" />
            <Button android:id="@+id/back" style="@style/Row.Button" android:text="@string/back" />
            <Button android:id="@+id/finish" style="@style/Row.Button" android:text="@string/finish" />
            <Button android:id="@+id/listen" style="@style/Row.Button" />
            <Button android:id="@+id/stop" style="@style/Row.Button" android:text="@string/stop" />

            <TextView style="@style/Row.Text.Heading" android:text="@string/hears_heading" />
            <TextView android:id="@+id/state" style="@style/Row.Text" />
            <ProgressBar
                android:id="@+id/level"
                style="?android:progressBarStyleHorizontal"
                android:layout_width="match_parent"
                android:layout_height="wrap_content"
                android:contentDescription="@string/level" />
            <TextView android:id="@+id/heard" style="@style/Row.Text" />

            <TextView style="@style/Row.Text.Heading" android:text="@string/sends_heading" />
            <TextView android:id="@+id/record" style="@style/Row.Text.Data" />
            <Button android:id="@+id/reminder" style="@style/Row.Button" />
        </LinearLayout>

        <TextView style="@style/Row.Text.Heading" android:text="@string/study_heading" />
        <TextView android:id="@+id/study" style="@style/Row.Text" />
        <Button android:id="@+id/consent" style="@style/Row.Button" android:text="@string/review_consent" />
        <Button android:id="@+id/withdraw" style="@style/Row.Button" android:text="@string/withdraw" />
        <Button android:id="@+id/benchmark" style="@style/Row.Button" android:text="@string/benchmark" />
        <Button android:id="@+id/licences" style="@style/Row.Button" android:text="@string/licences" />
    </LinearLayout>
</ScrollView>
