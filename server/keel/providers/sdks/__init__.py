"""The vendors' SDKs. Each is slow to import, so only `Connection` does, on first need."""
