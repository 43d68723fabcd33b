"""Listening: audio from a microphone or a pipe, through a duty cycle, into files or a study's queue."""
