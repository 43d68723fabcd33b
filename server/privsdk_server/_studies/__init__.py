"""Studies, their participants and tasks, and the researchers who run them."""
