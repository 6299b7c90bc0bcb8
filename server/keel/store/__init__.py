"""Stores sessions and long tool outputs."""
