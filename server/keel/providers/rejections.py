"""Finds which optional part of a request a server's 400 is about, and remembers it."""

import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from keel.conversation.model_request import Effort
from keel.providers import disk_cache
from keel.providers.endpoint import Endpoint

# Servers are upgraded and accounts are verified, so a rejected field is tried again in time.
_REMEMBERED_SECONDS = 7 * 24 * 3600
_MIN_REPLY_LIMIT = 256

_UNKNOWN_FIELD = (
    r"unknown|unrecogni[sz]ed|unexpected|extra[_ ](input|field|forbidden)|additional propert"
    r"|unsupported[_ ](param|field|arg)|does not support param"
)
_REJECTION = (
    rf"{_UNKNOWN_FIELD}|unsupported|invalid|(not|n't) (\w+ )?(support|permit|allow|avail|valid)"
)
_FIELDS_OFFERED = r"expected one of|\b(?:allowed|supported|valid) (?:fields|parameters)"
_ABOUT_EFFORT = r"effort|reasoning|think"
_LEVELS_OFFERED = r"(?:supported values|valid levels|must be|one of|should be)(.*)"
_MUST_REASON = r"mandatory|disabl"
_REPLY_LIMIT = r"max_?(completion|output|new)?_?tokens|(output|completion) tokens"
_TOO_LARGE = r"too (large|big|high)|at most|less than|range|exceed|maximum|greater than|<=|>"
# Gateways put these around the server's own words.
_STATUS_OR_ID = r"\b(?:code|status|http|id)\W*\d+|<\d+>|\b400\b"


class RejectedOptions(Struct, frozen=True, omit_defaults=True):
    """What one model on one server does not accept."""

    fields: frozenset[str] = frozenset()
    efforts: frozenset[Effort] = frozenset()
    max_output: int | None = None


class OptionalField(Struct, frozen=True):
    """A part of a request that Keel can do without."""

    name: str
    """A dotted path from the top of the body, or else a name that the encoder looks for."""
    alias_pattern: str = ""
    """A pattern that matches other wording that an error may use for the field."""

    def is_named_in(self, message: str) -> bool:
        if self.alias_pattern and re.search(self.alias_pattern, message):
            return True
        if not re.search(rf"\b{re.escape(self.name)}\b", message):
            return False
        # A name such as `store` or `thinking` is also an ordinary word in unrelated errors.
        return not self.name.isalpha() or re.search(_REJECTION, message) is not None


class _CachedRejections(Struct):
    rejections: RejectedOptions
    learned_at: float


def load_rejections(endpoint: Endpoint, model_id: str) -> RejectedOptions:
    cached = disk_cache.read(_file_name(endpoint, model_id), _CachedRejections)
    if cached and time.time() - cached.learned_at < _REMEMBERED_SECONDS:
        return cached.rejections
    return RejectedOptions()


def save_rejections(endpoint: Endpoint, model_id: str, rejections: RejectedOptions) -> None:
    disk_cache.write(_file_name(endpoint, model_id), _CachedRejections(rejections, time.time()))


def cache_path(endpoint: Endpoint, model_id: str) -> Path:
    """Return the file that a user deletes to have Keel forget what was rejected."""
    return disk_cache.path_of(_file_name(endpoint, model_id))


def candidate_rejections(
    message: str,
    known: RejectedOptions,
    optional: Sequence[OptionalField],
    effort: Effort | None,
    max_output: int,
) -> Iterator[RejectedOptions]:
    """Yield `known` plus each option that the error may refer to, the smallest change first.

    `effort` and `max_output` are what the rejected request asked for.
    """
    message = message.lower()
    if effort and (levels := _rejected_efforts(message, effort)):
        yield replace(known, efforts=known.efforts | levels)
    if re.search(_REPLY_LIMIT, message) and re.search(_TOO_LARGE, message):
        text = re.sub(_STATUS_OR_ID, "", message)
        numbers = re.findall(r"(?<![\w.-])\d+(?:,\d{3})*(?![\w-])", text)
        limits = [int(number.replace(",", "")) for number in numbers]
        if lower := [limit for limit in limits if _MIN_REPLY_LIMIT <= limit < max_output]:
            # Some servers give a range whose end is excluded, such as 65537.
            yield replace(known, max_output=max(lower) // 2 * 2)
    blamed = re.split(_FIELDS_OFFERED, message)[0]
    for field in optional:
        if field.is_named_in(blamed):
            yield replace(known, fields=known.fields | {field.name})


def describe(rejected: RejectedOptions, since: RejectedOptions | None = None) -> str:
    """List the rejected options for the user, leaving out any that are already in `since`."""
    since = since or RejectedOptions()
    names = [f"`{name}`" for name in sorted(rejected.fields - since.fields)]
    names += [f"effort `{level}`" for level in sorted(rejected.efforts - since.efforts)]
    if rejected.max_output and rejected.max_output != since.max_output:
        names.append(f"a reply limit over {rejected.max_output:,} tokens")
    return ", ".join(names)


def _rejected_efforts(message: str, sent: Effort) -> set[Effort]:
    """Return the rejected effort levels, or none if the error is about the whole field."""
    if not re.search(_ABOUT_EFFORT, message) or re.search(_UNKNOWN_FIELD, message):
        return set()
    levels: set[Effort] = set(get_args(Effort))
    if match := re.search(_LEVELS_OFFERED, message):
        offered = {level for level in levels if re.search(rf"\b{level}\b", match[1])}
        if offered and sent not in offered:
            return levels - offered
    is_quoted = re.search(rf"""['"`]{sent}\\?['"`]""", message)
    is_required = sent == "none" and re.search(_MUST_REASON, message)
    return {sent} if is_quoted or is_required else set()


def _file_name(endpoint: Endpoint, model_id: str) -> str:
    return disk_cache.file_name(
        "rejected", endpoint.provider, endpoint.url, endpoint.wire, model_id
    )
