<?xml version="1.0" encoding="utf-8"?>
<ScrollView xmlns:android="http://schemas.android.com/apk/res/android" style="@style/Page">
    <LinearLayout style="@style/Row" android:padding="16dp">
        <TextView style="@style/Row.Text.Heading" android:text="@string/consent_heading" />
        <TextView style="@style/Row.Text" android:text="@string/consent_text" />
        <EditText
            android:id="@+id/link"
            style="@style/Row"
            android:hint="@string/link_hint"
            android:imeOptions="flagNoPersonalizedLearning"
            android:importantForAutofill="no"
            android:inputType="textUri" />
        <TextView android:id="@+id/terms" style="@style/Row.Text" />

        <LinearLayout android:id="@+id/form_part" style="@style/Row">
            <TextView android:id="@+id/form_heading" style="@style/Row.Text.Heading" />
            <TextView android:id="@+id/form" style="@style/Row.Text" />
        </LinearLayout>

        <LinearLayout android:id="@+id/passive_part" style="@style/Row">
            <TextView style="@style/Row.Text.Heading" android:text="@string/passive_heading" />
            <TextView android:id="@+id/passive_terms" style="@style/Row.Text" />
            <CheckBox android:id="@+id/passive" style="@style/Row.Text" android:text="@string/passive_choice" />
        </LinearLayout>

        <Button android:id="@+id/agree" style="@style/Row.Button" android:text="@string/agree" />
        <Button android:id="@+id/decline" style="@style/Row.Button" android:text="@string/decline" />
        <Button android:id="@+id/leave" style="@style/Row.Button" android:text="@string/leave" />
    </LinearLayout>
</ScrollView>
