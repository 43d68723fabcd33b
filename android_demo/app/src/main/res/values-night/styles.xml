<?xml version="1.0" encoding="utf-8"?>
<resources>
    <color name="accent">#4DB6AC</color>
    <style name="Base" parent="android:Theme.Material.NoActionBar" />
</resources>
