"""Keeps the secrets in a server's settings out of its error messages."""

import json
import re
from collections.abc import Mapping
from urllib.parse import quote, quote_plus

from keel.config.settings import McpServer

# A shorter value, such as "1", is no secret, and would match all over a message.
_MIN_SECRET_CHARS = 4
_SECRET_NAME = re.compile("(?i)key|token|secret|passw|auth|cookie")


class Redactor:
    def __init__(self, server: McpServer, substituted: Mapping[str, str]) -> None:
        """`substituted` has the text that each placeholder in the server's settings stood for."""
        secrets = [
            (value, "[hidden]")
            for name, written in (*server.headers.items(), *server.environment.items())
            if _SECRET_NAME.search(name)
            for value in (written, written.removeprefix("Bearer "))
        ]
        secrets += [(value, placeholder) for placeholder, value in substituted.items()]
        self._masks = {
            spelling.lower(): mask
            for value, mask in secrets
            for spelling in _spellings(value)
            if len(spelling) >= _MIN_SECRET_CHARS
        }

    def __call__(self, text: str) -> str:
        if not self._masks:
            return text
        longest_first = sorted(self._masks, key=len, reverse=True)
        pattern = re.compile("|".join(map(re.escape, longest_first)), re.IGNORECASE)
        return pattern.sub(lambda match: self._masks.get(match[0].lower(), "[hidden]"), text)


def _spellings(value: str) -> list[str]:
    """Return a value as URLs, logs and error messages quote it, and a URL's password alone."""
    data = value.encode(errors="replace")
    quoted = [quote(data), quote_plus(data), repr(value)[1:-1], json.dumps(value)[1:-1]]
    passwords = re.findall(r"://[^/:@]*:([^/@]+)@", value)
    return [value, *quoted, *map(str.strip, value.splitlines()), *passwords]
