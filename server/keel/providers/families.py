"""Infers what a model accepts from its id, since no catalogue or API lists these facts."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, get_args

from keel.conversation.model_request import Effort
from keel.providers.model import CacheDurations

Version = tuple[int, int]

_EFFORT_ORDER: tuple[Effort, ...] = get_args(Effort)
# A minor version is one digit: more digits are a date, or a count of parameters.
_VERSION = r"(?P<major>\d+)(?:[-.](?P<minor>\d)(?!\w))?"


@dataclass(frozen=True)
class ModelFamily:
    """The capabilities of a group of models. The defaults describe an unknown model."""

    name: Literal["claude", "gpt", "gemini", "deepseek", "kimi", "mistral", "other"] = "other"
    version: Version = (0, 0)
    efforts: tuple[Effort, ...] = ("none", "low", "medium", "high")
    """The accepted effort levels. It is empty if reasoning cannot be controlled."""
    window: int = 32_768
    """The context window to assume when no other source gives one."""
    max_output: int = 8192
    caching: CacheDurations | None = None
    long_write_factor: float = 1
    """The price of a long-lived cache write, as a multiple of the input price."""
    system_updates: bool = False
    images: bool = False
    pdfs: bool = False

    def nearest_effort(
        self, requested: Effort | None, rejected: Collection[Effort] = ()
    ) -> Effort | None:
        """Return the nearest effort level that the model accepts. A tie goes to the higher one."""
        if requested is None:
            return None
        rank = _EFFORT_ORDER.index(requested)
        levels = [level for level in reversed(self.efforts) if level not in rejected]
        return min(levels, key=lambda level: abs(_EFFORT_ORDER.index(level) - rank), default=None)


def detect_family(model_id: str) -> ModelFamily:
    """Return the model's family. A gateway may add a vendor prefix and write `5.5` for `5-5`."""
    name = model_id.lower().rpartition("/")[2]
    if match := re.search(rf"claude-(?:(?P<line>[a-z]+)-)?{_VERSION}", name):
        return _claude(match["line"], _version(match))
    if match := re.match(rf"gpt-{_VERSION}", name):
        return _gpt(name, _version(match))
    if re.match(r"o\d(-|$)", name):
        return _gpt(name, (5, 0))
    if "gpt-oss" in name:
        return ModelFamily(efforts=_effort_range("low", "high"))
    if match := re.search(rf"gemini-(?:{_VERSION})?", name):
        efforts = _effort_range("low", "high")
        return ModelFamily("gemini", _version(match), efforts, 1_000_000, 32_000, images=True)
    if match := re.search(rf"kimi-(?:k{_VERSION})?", name):
        version = _version(match)
        efforts = ("low", "high", "max") if version >= (3, 0) else ()
        return ModelFamily("kimi", version, efforts, 128_000, 32_000, images=version >= (2, 5))
    if "deepseek" in name:
        efforts = ("low", "high", "max")
        always_thinks = re.search(r"\b(r1|reasoner)\b", name)
        efforts = efforts if always_thinks else ("none", *efforts)
        return ModelFamily("deepseek", efforts=efforts, max_output=32_000)
    if re.search(r"(mis|magis|minis|codes|devs|mix|pix)tral", name):
        return ModelFamily("mistral", efforts=())
    return ModelFamily()


def _claude(line: str | None, version: Version) -> ModelFamily:
    always_thinks = line in ("fable", "mythos") or (version >= (5, 5) and line != "haiku")
    efforts = _effort_range("low" if always_thinks else "none", "max")
    if version == (4, 6):
        efforts = tuple(level for level in efforts if level != "xhigh")
    return ModelFamily(
        "claude",
        version,
        efforts if version >= (3, 7) else (),
        window=200_000,
        max_output=64_000 if version >= (4, 6) else 32_000 if version >= (3, 7) else 8192,
        caching=CacheDurations(short_seconds=300, long_seconds=3600),
        long_write_factor=2,
        system_updates=version >= ((5, 5) if line in ("sonnet", "haiku") else (4, 8)),
        images=True,
        pdfs=True,
    )


def _gpt(name: str, version: Version) -> ModelFamily:
    has_reasoning = version >= (5, 0) and "chat" not in name
    can_disable_reasoning = (5, 1) <= version < (6, 1) and not re.search("astra|codex|pro", name)
    highest: Effort = "max" if version >= (5, 6) else "xhigh" if version >= (5, 2) else "high"
    lowest: Effort = "none" if can_disable_reasoning else "low"
    if re.match(r"gpt-.*-pro\b", name):
        lowest = "medium" if version >= (5, 2) else "high"
    if version >= (5, 6):
        caching = CacheDurations(short_seconds=1800, long_seconds=12 * 3600)
    else:
        has_long_cache = name.startswith(("gpt-5", "gpt-4.1")) and not re.search("mini|nano", name)
        long_seconds = 24 * 3600 if has_long_cache else None
        caching = CacheDurations(short_seconds=300, long_seconds=long_seconds)
    return ModelFamily(
        "gpt",
        version,
        _effort_range(lowest, highest) if has_reasoning else (),
        window=128_000,
        max_output=64_000 if has_reasoning else 16_000,
        caching=caching,
        long_write_factor=2.5 if version >= (5, 6) else 1,
        system_updates=True,
        images=True,
        pdfs=True,
    )


def _effort_range(lowest: Effort, highest: Effort) -> tuple[Effort, ...]:
    return _EFFORT_ORDER[_EFFORT_ORDER.index(lowest) : _EFFORT_ORDER.index(highest) + 1]


def _version(match: re.Match[str]) -> Version:
    return int(match["major"] or 0), int(match["minor"] or 0)
