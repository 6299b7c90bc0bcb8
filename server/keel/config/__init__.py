"""Loads and validates settings."""
