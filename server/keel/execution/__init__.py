"""Starts the agent's commands, and makes sure that no child process outlives Keel."""
