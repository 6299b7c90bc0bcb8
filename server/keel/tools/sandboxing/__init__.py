"""Runs the agent's commands in the sandbox: their policy, and what it blocked."""
