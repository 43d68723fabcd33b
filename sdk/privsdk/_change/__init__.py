"""Following one person: named measures, their baseline, and lasting change."""
