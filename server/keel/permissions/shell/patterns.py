"""Suggests the pattern that "always allow" offers for a command."""

import re
from collections.abc import Sequence
from pathlib import PurePath

from keel.permissions.shell.wrappers import SHELLS, WRAPPERS

# With any arguments, these run or destroy anything.
_UNBOUNDED = re.compile(
    r"(?:python|pypy|node|nodejs|ruby|perl|php|lua|luajit|Rscript|java|tsx|ts-node|osascript|fish"
    r"|pwsh|[gmn]?awk|sed|find|fd|rg|sort|tar|rsync|ssh|scp|curl|wget|nc|su|watch|parallel|flock"
    r"|strace|chroot|script|n?vim?|emacs|sqlite|busybox|rm|dd|shred|chmod|chown|printf|test|\["
    r")[\d.]*"
)
_WITH_SUBCOMMANDS = re.compile(
    r"git|gh|npm|pnpm|yarn|bun|deno|cargo|rustup|go|uv|pip3?|poetry|pdm|hatch|conda|docker|podman"
    r"|kubectl|helm|terraform|aws|gcloud|az|make|just|mvnw?|gradlew?|dotnet|swift|zig|mix|bundle"
    r"|gem|rake|rails|composer|brew|apt|apt-get|systemctl|ruff|nix"
)
# What follows these is a command of its own.
_RUNNER = re.compile(
    r"npx|pnpx|bunx|uvx|(?:npm|pnpm|yarn|bundle|composer) (?:exec|dlx|x)|bun x"
    r"|(?:uv|poetry|pdm|hatch|pipx|pipenv|conda) run|python[\d.]* -m"
)
_GROUP = re.compile(
    r"(?:npm|pnpm|yarn|bun) run|(?:docker|podman) (?:compose|container|image|volume)"
    r"|uv (?:pip|tool)|git (?:stash|remote|worktree|submodule|bisect)|(?:gh|aws|gcloud|az) \S+"
)
_UNBOUNDED_SUBCOMMAND = re.compile(
    r"git (?:config|rebase|difftool|filter-branch|submodule foreach|bisect run)|uv tool run"
    r"|(?:docker|podman|kubectl)(?: \S+)? (?:run|exec)|deno (?:run|eval)|nix \S+|timeit|pdb|runpy"
)
_SCRIPT_RUN = re.compile(
    r"(?:python|pypy)[\d.]* \S+\.py|(?:node|tsx|ts-node) \S+\.[cm]?[jt]s|(?:ba|z)?sh \S+\.sh"
    r"|ruby \S+\.rb|perl \S+\.pl|php \S+\.php|lua \S+\.lua|Rscript \S+\.R"
)
_ACTIVATION = re.compile(r"(?:source|\.) (?:[\w.~/-]*/)?(?:bin|Scripts)/activate")
_NAME = re.compile(r"[\w./@][\w./:@+-]*")


def is_activation(words: Sequence[str]) -> bool:
    """True for the command that activates a virtual environment."""
    return len(words) == 2 and " " not in words[0] and bool(_ACTIVATION.fullmatch(" ".join(words)))


def suggest_allow_pattern(words: Sequence[str]) -> str | None:
    if is_activation(words):
        return " ".join(words)
    length = _prefix_length(words)
    return " ".join([*words[:length], "*"]) if length else None


def _prefix_length(words: Sequence[str]) -> int | None:
    if not words or not _NAME.fullmatch(words[0]):
        return None
    program = PurePath(words[0]).name
    named = [program, *words[1:3]]
    for length in (1, 2):
        if _RUNNER.fullmatch(" ".join(named[:length])):
            inner = _prefix_length(words[length:8])
            return length + inner if inner else None
    if _SCRIPT_RUN.fullmatch(" ".join(named[:2])) and _NAME.fullmatch(words[1]):
        return 2
    if program in SHELLS or program in WRAPPERS or _UNBOUNDED.fullmatch(program):
        return None
    length = 2 if _WITH_SUBCOMMANDS.fullmatch(program) else 1
    if _GROUP.fullmatch(" ".join(named[:2])):
        length += 1
    if len(words) < length or not all(map(_NAME.fullmatch, words[:length])):
        return None
    return None if _UNBOUNDED_SUBCOMMAND.fullmatch(" ".join(named[:length])) else length
