"""Reviewing and undoing what the agent has changed."""
