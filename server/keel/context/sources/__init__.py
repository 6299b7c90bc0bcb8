"""The built-in context sources."""
