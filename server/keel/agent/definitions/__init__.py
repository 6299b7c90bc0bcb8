"""Agent definitions: built in, from Markdown files and from the settings."""
