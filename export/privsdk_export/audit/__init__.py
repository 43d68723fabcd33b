"""Measure what released vectors give away, with attackers that are trained afresh."""
