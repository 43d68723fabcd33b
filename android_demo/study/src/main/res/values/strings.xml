<?xml version="1.0" encoding="utf-8"?>
<!-- An app rewords or translates these by defining the same names. -->
<resources>
    <string name="privsdk_channel_recording">Microphone in use</string>
    <string name="privsdk_channel_notices">The study</string>
    <string name="privsdk_listening">Listening.</string>
    <string name="privsdk_resting">Resting until the next turn to listen.</string>
    <string name="privsdk_paused">Paused. The microphone is off.</string>
    <string name="privsdk_pause">Pause</string>
    <string name="privsdk_resume">Resume</string>
    <string name="privsdk_stop">Stop</string>
    <string name="privsdk_resume_title">Listening has stopped</string>
    <string name="privsdk_resume_text">The phone restarted, or closed the app. Tap to resume.</string>
    <string name="privsdk_withdrawn">You have withdrawn, and your data is deleted.</string>
</resources>
