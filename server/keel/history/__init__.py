"""Turns the session log into what the model sees, and keeps that within the context window."""
