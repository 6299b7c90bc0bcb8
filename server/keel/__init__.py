"""Keel: a coding agent that is a language server."""
