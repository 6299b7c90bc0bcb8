"""Recognises the environment variables that a sandboxed command does not get."""

import re
from collections.abc import Mapping

_SECRET_NAME = re.compile(
    r"""(?:\A|_)(?:SECRETS?|CREDENTIALS?|AUTH|COOKIES?|DSN|WEBHOOK|JWT|PAT|PASS|PASSPHRASE)(?:_|\Z)
    | (?:TOKEN|SECRET|PASSWORD|PASSWD|APIKEY|[A-Z]_PWD)(?:_|\Z) | _KEY(?:_ID)?\Z | \AOP_SESSION_
    | (?:API|ACCESS|PRIVATE)_KEY | CONNECTION_STRING""",
    re.VERBOSE | re.IGNORECASE,
)
_ADDRESS_WITH_PASSWORD = re.compile(r"://[^/\s:@]*:[^/\s@]+@")


def secret_variables(environment: Mapping[str, str]) -> list[str]:
    return sorted(
        name
        for name, value in environment.items()
        if _SECRET_NAME.search(name) or _ADDRESS_WITH_PASSWORD.search(value)
    )
