"""Defines the data types of a session, and helpers for text."""
