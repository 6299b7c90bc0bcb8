"""Wrappers for the vendors' SDKs. Each is slow to import, so it is imported on first use."""
