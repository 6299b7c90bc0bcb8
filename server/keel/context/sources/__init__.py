"""The built-in Context Sources, one to a file."""
