"""Manifests, splits and audio for the lab."""
