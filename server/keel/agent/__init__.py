"""The step loop, and the Service that front ends call."""
