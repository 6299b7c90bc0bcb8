"""Redacts provider API keys from everything that Keel stores or logs."""

import logging

REDACTION_MARK = "[hidden key]***"
# A shorter value is a stand-in such as "sk-no-key-required", which may well be in a user's code.
_MIN_KEY_LENGTH = 20
_masks: dict[str, str] = {}
"""This is process-wide on purpose, and no key is ever forgotten.

All projects share the environment and the log, so a command in one can print another's key.
"""


def register_secret(key: str) -> None:
    if len(key) >= _MIN_KEY_LENGTH and key.isascii():
        _masks[key] = REDACTION_MARK.ljust(len(key), "*")


def redact(text: str) -> str:
    """Mask every known key. The length stays the same, so offsets into the text stay valid."""
    for key, mask in tuple(_masks.items()):
        text = text.replace(key, mask)
    return text


def redact_bytes(data: bytes) -> bytes:
    for key, mask in tuple(_masks.items()):
        data = data.replace(key.encode(), mask.encode())
    return data


def adds_redaction_mask(before: str, after: str) -> bool:
    """True if an edit writes out the mask that the model was shown in place of a key."""
    return any(after.count(mask) > before.count(mask) for mask in tuple(_masks.values()))


def configure_redacted_logging(format: str) -> None:
    """Send log records to standard error, with keys redacted."""
    handler = logging.StreamHandler()
    handler.setFormatter(_RedactingFormatter(format))
    logging.basicConfig(handlers=[handler], force=True)


class _RedactingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))
