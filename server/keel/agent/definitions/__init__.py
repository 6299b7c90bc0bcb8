"""The agents themselves: built in, from files and from the settings."""
