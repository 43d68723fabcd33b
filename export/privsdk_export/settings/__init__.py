"""Recipes, and the one reader of TOML files."""
