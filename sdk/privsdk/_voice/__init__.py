"""Telling the participant from other people. Nothing that is made here leaves the device."""
