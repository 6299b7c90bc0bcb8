"""Turns a session's log and context into what the user is shown."""
