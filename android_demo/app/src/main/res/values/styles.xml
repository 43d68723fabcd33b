<?xml version="1.0" encoding="utf-8"?>
<resources>
    <color name="accent">#00695C</color>
    <style name="Base" parent="android:Theme.Material.Light.NoActionBar">
        <item name="android:windowLightStatusBar">true</item>
        <item name="android:statusBarColor">?android:colorBackground</item>
    </style>
    <style name="Demo" parent="Base">
        <item name="android:colorAccent">@color/accent</item>
    </style>

    <style name="Page" parent="">
        <item name="android:layout_width">match_parent</item>
        <item name="android:layout_height">match_parent</item>
        <item name="android:fitsSystemWindows">true</item>
    </style>
    <style name="Row" parent="">
        <item name="android:layout_width">match_parent</item>
        <item name="android:layout_height">wrap_content</item>
        <item name="android:orientation">vertical</item>
    </style>
    <style name="Row.Text">
        <item name="android:layout_marginBottom">8dp</item>
        <item name="android:textColor">?android:textColorPrimary</item>
        <item name="android:textSize">16sp</item>
    </style>
    <style name="Row.Text.Heading">
        <item name="android:layout_marginTop">16dp</item>
        <item name="android:textColor">@color/accent</item>
        <item name="android:textSize">20sp</item>
    </style>
    <style name="Row.Text.Data">
        <item name="android:fontFamily">monospace</item>
        <item name="android:textSize">12sp</item>
    </style>
    <style name="Row.Button">
        <item name="android:filterTouchesWhenObscured">true</item>
        <item name="android:textAllCaps">false</item>
        <item name="android:textSize">16sp</item>
    </style>
</resources>
