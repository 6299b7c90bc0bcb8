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
_SMALLEST_REPLY_LIMIT = 256

_UNKNOWN_FIELD = (
    r"unknown|unrecogni[sz]ed|unexpected|extra[_ ](input|field|forbidden)|additional propert"
    r"|unsupported[_ ](param|field|arg)|does not support param"
)
_OBJECTION = (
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
    also_called: str = ""
    """A pattern for other words in which an error may refer to it."""

    def is_named_in(self, complaint: str) -> bool:
        if self.also_called and re.search(self.also_called, complaint):
            return True
        if not re.search(rf"\b{re.escape(self.name)}\b", complaint):
            return False
        # A name such as `store` or `thinking` is also a word in complaints about other things.
        return not self.name.isalpha() or re.search(_OBJECTION, complaint) is not None


class _Saved(Struct):
    rejections: RejectedOptions
    learned_at: float


def load_rejections(endpoint: Endpoint, model_id: str) -> RejectedOptions:
    saved = disk_cache.read(_file_name(endpoint, model_id), _Saved)
    is_fresh = saved and time.time() - saved.learned_at < _REMEMBERED_SECONDS
    return saved.rejections if saved and is_fresh else RejectedOptions()


def save_rejections(endpoint: Endpoint, model_id: str, rejections: RejectedOptions) -> None:
    disk_cache.write(_file_name(endpoint, model_id), _Saved(rejections, time.time()))


def file_of(endpoint: Endpoint, model_id: str) -> Path:
    """Return the file that a user deletes to have Keel forget what was rejected."""
    return disk_cache.path_of(_file_name(endpoint, model_id))


def candidate_rejections(
    complaint: str,
    known: RejectedOptions,
    optional: Sequence[OptionalField],
    effort: Effort | None,
    max_output: int,
) -> Iterator[RejectedOptions]:
    """Yield `known` with each thing added that the complaint may mean, the mildest first.

    `effort` and `max_output` are what the rejected request asked for.
    """
    complaint = complaint.lower()
    if effort and (levels := _rejected_efforts(complaint, effort)):
        yield replace(known, efforts=known.efforts | levels)
    if re.search(_REPLY_LIMIT, complaint) and re.search(_TOO_LARGE, complaint):
        words = re.sub(_STATUS_OR_ID, "", complaint)
        numbers = re.findall(r"(?<![\w.-])\d+(?:,\d{3})*(?![\w-])", words)
        limits = [int(number.replace(",", "")) for number in numbers]
        if lower := [limit for limit in limits if _SMALLEST_REPLY_LIMIT <= limit < max_output]:
            # Some servers give a range whose end is excluded, such as 65537.
            yield replace(known, max_output=max(lower) // 2 * 2)
    blamed = re.split(_FIELDS_OFFERED, complaint)[0]
    for field in optional:
        if field.is_named_in(blamed):
            yield replace(known, fields=known.fields | {field.name})


def describe_change(before: RejectedOptions, after: RejectedOptions) -> str:
    """Name what was newly rejected, for the user."""
    names = [f"`{name}`" for name in sorted(after.fields - before.fields)]
    names += [f"effort `{level}`" for level in sorted(after.efforts - before.efforts)]
    if after.max_output and after.max_output != before.max_output:
        names.append(f"a reply limit over {after.max_output:,} tokens")
    return ", ".join(names)


def _rejected_efforts(complaint: str, sent: Effort) -> set[Effort]:
    """Return the levels that are rejected, or none if the complaint is about the whole field."""
    if not re.search(_ABOUT_EFFORT, complaint) or re.search(_UNKNOWN_FIELD, complaint):
        return set()
    levels: set[Effort] = set(get_args(Effort))
    if found := re.search(_LEVELS_OFFERED, complaint):
        offered = {level for level in levels if re.search(rf"\b{level}\b", found[1])}
        if offered and sent not in offered:
            return levels - offered
    is_quoted = re.search(rf"""['"`]{sent}\\?['"`]""", complaint)
    is_required = sent == "none" and re.search(_MUST_REASON, complaint)
    return {sent} if is_quoted or is_required else set()


def _file_name(endpoint: Endpoint, model_id: str) -> str:
    return disk_cache.file_name(
        "rejected", endpoint.provider, endpoint.url, endpoint.wire, model_id
    )
