"""The attackers and their statistics: arrays in, arrays out, and no files."""
