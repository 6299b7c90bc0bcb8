"""What a model accepts, told from its id. No catalogue or API lists these facts."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, get_args

from keel.conversation.model_request import Effort
from keel.providers.model import CacheDurations

Version = tuple[int, int]

_SCALE: tuple[Effort, ...] = get_args(Effort)
# A minor version is one digit: more digits are a date, or a count of parameters.
_NUMBER = r"(?P<major>\d+)(?:[-.](?P<minor>\d)(?!\w))?"


@dataclass(frozen=True)
class ModelFamily:
    """The defaults are those for a model about which nothing is known."""

    name: Literal["claude", "gpt", "gemini", "deepseek", "kimi", "mistral", "other"] = "other"
    version: Version = (0, 0)
    efforts: tuple[Effort, ...] = ("none", "low", "medium", "high")
    """The levels that it takes; empty where reasoning cannot be steered."""
    window: int = 32_768
    """Used only when no source knows better."""
    max_output: int = 8192
    caching: CacheDurations | None = None
    long_write_factor: float = 1
    """The price of a long-lived cache write, as a multiple of the input price."""
    system_updates: bool = False
    images: bool = False
    pdfs: bool = False

    def nearest_effort(
        self, wanted: Effort | None, rejected: Collection[Effort] = ()
    ) -> Effort | None:
        """The nearest level that the model takes; of two equally near, the higher."""
        if wanted is None:
            return None
        rank = _SCALE.index(wanted)
        levels = [level for level in reversed(self.efforts) if level not in rejected]
        return min(levels, key=lambda level: abs(_SCALE.index(level) - rank), default=None)


def detect_family(model_id: str) -> ModelFamily:
    """Gateways put a vendor before the id, and write `5.5` for `5-5`."""
    name = model_id.lower().rpartition("/")[2]
    if found := re.search(rf"claude-(?:(?P<line>[a-z]+)-)?{_NUMBER}", name):
        return _claude(found["line"], _version(found))
    if found := re.match(rf"gpt-{_NUMBER}", name):
        return _gpt(name, _version(found))
    if re.match(r"o\d(-|$)", name):
        return _gpt(name, (5, 0))
    if "gpt-oss" in name:
        return ModelFamily(efforts=_levels("low", "high"))
    if found := re.search(rf"gemini-(?:{_NUMBER})?", name):
        efforts = _levels("low", "high")
        return ModelFamily("gemini", _version(found), efforts, 1_000_000, 32_000, images=True)
    if found := re.search(rf"kimi-(?:k{_NUMBER})?", name):
        version = _version(found)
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
    efforts = _levels("low" if always_thinks else "none", "max")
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
    reasons = version >= (5, 0) and "chat" not in name
    can_stop = (5, 1) <= version < (6, 1) and not re.search("astra|codex|pro", name)
    highest: Effort = "max" if version >= (5, 6) else "xhigh" if version >= (5, 2) else "high"
    lowest: Effort = "none" if can_stop else "low"
    if re.match(r"gpt-.*-pro\b", name):
        lowest = "medium" if version >= (5, 2) else "high"
    if version >= (5, 6):
        caching = CacheDurations(short_seconds=1800, long_seconds=12 * 3600)
    else:
        retains = name.startswith(("gpt-5", "gpt-4.1")) and not re.search("mini|nano", name)
        caching = CacheDurations(short_seconds=300, long_seconds=24 * 3600 if retains else None)
    return ModelFamily(
        "gpt",
        version,
        _levels(lowest, highest) if reasons else (),
        window=128_000,
        max_output=64_000 if reasons else 16_000,
        caching=caching,
        long_write_factor=2.5 if version >= (5, 6) else 1,
        system_updates=True,
        images=True,
        pdfs=True,
    )


def _levels(lowest: Effort, highest: Effort) -> tuple[Effort, ...]:
    return _SCALE[_SCALE.index(lowest) : _SCALE.index(highest) + 1]


def _version(found: re.Match[str]) -> Version:
    return int(found["major"] or 0), int(found["minor"] or 0)
