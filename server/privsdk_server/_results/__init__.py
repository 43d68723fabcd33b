"""What a study's records show."""
