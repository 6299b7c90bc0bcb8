"""Runs commands under the operating system's sandbox, and carries their network traffic."""
