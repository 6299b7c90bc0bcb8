"""Encodes requests and decodes events for each wire format, without any I/O or SDK."""
