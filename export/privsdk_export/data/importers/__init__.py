"""Build a manifest from a corpus as it was downloaded."""
