"""Decides what a sandboxed command may reach beyond its defaults."""
