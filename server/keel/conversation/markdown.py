"""Puts outside text into Markdown so that it stays text."""

import re

_BACKTICKS = re.compile(r"`+")
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~]")


def fence_for(text: str) -> str:
    return "`" * max([3, *(len(run) + 1 for run in _BACKTICKS.findall(text))])


def code_block(text: str, language: str = "text") -> str:
    fence = fence_for(text)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def code_span(text: str) -> str:
    line = " ".join(text.split())
    fence = "`" * (max(map(len, _BACKTICKS.findall(line)), default=0) + 1)
    return f"{fence} {line} {fence}" if "`" in line else f"{fence}{line}{fence}"


def plain(text: str) -> str:
    """For use within one line."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
