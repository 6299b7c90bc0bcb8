"""Builds the context that the model is given about its surroundings, and updates it on changes."""
