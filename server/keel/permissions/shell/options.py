"""Parses a program's arguments like getopt, so that the permission check can find its files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from keel.permissions.shell.disk_probe import UnprovenError


@dataclass
class ParsedOptions:
    """Options and operands. A `names` argument lists options with spaces between: "-e -f"."""

    options: list[tuple[str, str | None]] = field(default_factory=list)
    operands: list[str] = field(default_factory=list)
    after_first_operand: list[str] = field(default_factory=list)
    """The arguments from the first operand on, which BSD programs treat as operands too."""
    separator: int | None = None
    """The number of operands before `--`, or None if there is no `--`."""

    def has(self, names: str) -> bool:
        return any(name in names.split() for name, _ in self.options)

    def values(self, names: str) -> list[str]:
        return [v for name, v in self.options if name in names.split() and v is not None]

    def as_arguments(self, names: str) -> list[str]:
        """Return the options listed in `names`, as arguments to pass on."""
        return [
            argument
            for name, value in self.options
            if name in kinds_of(names)
            for argument in _format_option(name, value)
        ]


def parse_options(arguments: Sequence[str], known: str, *, in_order: bool = False) -> ParsedOptions:
    """Parse arguments. Raise `UnprovenError` for an unknown or abbreviated option.

    In `known`, `-abc` is three flags, `-n=` takes a value, `--color?` takes one only if it is
    attached, and `-#` is a number such as `-5`. With `in_order` the first operand ends the options.
    """
    kinds = kinds_of(known)
    parsed = ParsedOptions()
    rest = iter(arguments)
    for argument in rest:
        if argument == "--":
            parsed.separator = len(parsed.operands)
            parsed.operands += rest
        elif argument == "-" or not argument.startswith("-"):
            if not parsed.after_first_operand:
                parsed.after_first_operand = list(arguments[arguments.index(argument) :])
            parsed.operands += [argument, *rest] if in_order else [argument]
        elif "-#" in kinds and re.fullmatch(r"-[0-9]+", argument):
            parsed.options.append(("-#", argument[1:]))
        elif argument.startswith("--"):
            name, equals, value = argument.partition("=")
            parsed.options.append(_parse_option(name, value if equals else None, kinds, rest))
        else:
            for end, letter in enumerate(argument[1:], 2):
                takes_value = bool(kinds.get(f"-{letter}"))
                attached = argument[end:] if takes_value else ""
                parsed.options.append(_parse_option(f"-{letter}", attached or None, kinds, rest))
                if takes_value:
                    break
    return parsed


@cache
def kinds_of(known: str) -> dict[str, str]:
    """Map each option to "=" if it needs a value, "?" if it may have one, or else ""."""
    kinds: dict[str, str] = {}
    for entry in known.split():
        name = entry.rstrip("=?")
        names = [name] if name.startswith("--") else [f"-{letter}" for letter in name[1:]]
        kinds |= dict.fromkeys(names, entry[len(name) :])
    return kinds


def _parse_option(
    name: str, value: str | None, kinds: dict[str, str], rest: Iterator[str]
) -> tuple[str, str | None]:
    if name not in kinds or (value is not None and not kinds[name]):
        raise UnprovenError
    if value is None and kinds[name] == "=":
        value = next(rest, None)
        # Another version of the program might read a value with a leading dash as an option.
        # `-e` is exempt, since it is the standard way to pass such a pattern.
        if value is None or (name != "-e" and re.match(r"-\D", value)):
            raise UnprovenError
    return name, value


def _format_option(name: str, value: str | None) -> list[str]:
    if value is None:
        return [name]
    if name == "-#":
        return [f"-{value}"]
    return [f"{name}={value}"] if name.startswith("--") else [name, value]
