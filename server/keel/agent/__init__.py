"""The agent loop, and the runtime that runs it for each session."""
