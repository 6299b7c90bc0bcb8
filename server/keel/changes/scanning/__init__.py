"""Finds what commands have changed, by comparing the workspace with a snapshot of it."""
