"""Turns what a user types into the prompt that is stored."""
