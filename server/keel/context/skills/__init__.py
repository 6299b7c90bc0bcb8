"""Finds skills, parses them and presents them to the model."""
