"""The wire formats: requests into bytes, events into fragments. No I/O and no SDK."""
