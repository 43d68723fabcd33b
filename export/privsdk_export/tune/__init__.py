"""The search for a recipe's networks and learning rates, with Ray Tune."""
