"""Keeps the providers' keys out of all that Keel writes down."""

import logging

MARK = "[hidden key]***"
# A shorter value is a stand-in such as "sk-no-key-required", which may well be in a user's code.
_SHORTEST = 20
_masks: dict[str, str] = {}
"""This is process-wide on purpose, and no key is ever forgotten.

All projects share the environment and the log, so a command in one can print another's key.
"""


def register_secret(key: str) -> None:
    if len(key) >= _SHORTEST and key.isascii():
        _masks[key] = MARK.ljust(len(key), "*")


def redact(text: str) -> str:
    """Of the same length, so that offsets into it still hold."""
    for key, mask in tuple(_masks.items()):
        text = text.replace(key, mask)
    return text


def redact_bytes(data: bytes) -> bytes:
    for key, mask in tuple(_masks.items()):
        data = data.replace(key.encode(), mask.encode())
    return data


def adds_redaction_mask(before: str, after: str) -> bool:
    """Whether the model is writing out what it was shown in place of a key."""
    return any(after.count(mask) > before.count(mask) for mask in tuple(_masks.values()))


def configure_redacted_logging(format: str) -> None:
    """To standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(format))
    logging.basicConfig(handlers=[handler], force=True)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))
