"""Models: which there are, what they cost, and one adapter for each wire format."""
