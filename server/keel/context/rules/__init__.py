"""Finds instruction files: where they are, what they import, and when they apply."""
