"""Claude Code's settings files, of which Keel keeps the rules that deny or ask."""

import re
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path

from keel.config.findings import Finding
from keel.config.layer import Layer, children, named
from keel.config.ruleset import Ruleset
from keel.config.settings import Action

_ACTIONS: tuple[Action, ...] = ("ask", "deny")
_ENTRY = re.compile(r"([\w*-]+)(?:\((.*)\))?", re.DOTALL)
_RENAMED = {
    **dict.fromkeys(("write", "patch", "multiedit", "apply_patch", "notebookedit"), "edit"),
    "shell": "bash",
    "agent": "task",
    "askuserquestion": "question",
}
_NOT_MCP = ("external_directory", "doom_loop", "ast_grep")
_MOST_GAPS = 4


def read_claude(path: Path) -> tuple[list[Ruleset], list[Finding]]:
    """Each set may only tighten, so a deny wins wherever it stands, as it does in Claude Code."""
    layer = Layer(path, path.parent)
    layer.read()
    errors = [finding for finding in layer.findings if finding.level == "error"]
    layer.findings.clear()
    for error in errors:  # Another agent's file does not stop Keel.
        layer.report((), f"{error.message} Its `deny` rules do not hold.", line=error.line)
    if layer.data.get("hooks"):
        layer.report(("hooks",), "`hooks` is not used: Keel does not run Claude Code's hooks.")
    lists = dict(children(layer.data.get("permissions")))
    if lists.get("allow"):
        message = "`permissions.allow` is not used: allow things in Keel's own `permission`."
        layer.report(("permissions", "allow"), message, "info")
    rulesets = [
        _ruleset(name, pattern, action, path)
        for action in _ACTIONS
        for name, pattern in _rules(layer, action, lists.get(action, []))
    ]
    return rulesets, layer.findings


def permission_of(tool: str) -> str:
    """Keel's name for one of Claude Code's or OpenCode's tools."""
    if tool.startswith("mcp__"):
        server, _, name = tool.removeprefix("mcp__").partition("__")
        return f"{server}_{name or '*'}"
    return _RENAMED.get(tool.lower(), tool.lower())


def _ruleset(name: str, pattern: str, action: Action, path: Path) -> Ruleset:
    if not name.startswith("*_"):
        return Ruleset({name: {pattern: action}}, str(path))
    # From `mcp__*`. In a set of its own, the last rule that fits spares what is no MCP tool.
    spared: dict[str, Action] = dict.fromkeys(_NOT_MCP, "allow")
    return Ruleset({name: {pattern: action}, **spared}, f"{path} ({action} {name})")


def _rules(layer: Layer, action: Action, entries: object) -> Iterator[tuple[str, str]]:
    for index, entry in enumerate(entries if isinstance(entries, list) else [None]):
        if not (match := _ENTRY.fullmatch(entry.strip()) if isinstance(entry, str) else None):
            keys = ("permissions", action, index)
            layer.report(keys, f'{named(keys)} does not hold: write it like "Bash(rm *)".')
        else:
            name = permission_of(match[1])
            yield from ((name, pattern) for pattern in _patterns(name, match[2] or "*", layer.base))


def _patterns(permission: str, written: str, folder: Path) -> Iterable[str]:
    if permission in ("read", "edit") and written != "*":
        return _paths(written, folder)
    if permission in ("bash", "skill"):
        return [re.sub(r":\*$", " *", written)]
    if permission == "task":  # Its built-in agents are Explore and general-purpose.
        return {written: None, written.lower().removesuffix("-purpose"): None}
    if permission == "webfetch" and written.startswith("domain:"):
        host = written.removeprefix("domain:").lower()
        return [f"*://{start}{host}{end}*" for start in ("", "*.") for end in ("/", ":", "./")]
    return ["*"]


def _paths(written: str, folder: Path) -> Iterator[str]:
    """From gitignore's syntax to wildcards. Where the two differ, more is matched, never less."""
    path = re.sub(r"\[[^\]]+\]", "?", written.removeprefix("./").rstrip("/"))
    if path.startswith("//"):
        path = path[1:]
    elif path.startswith("/"):  # From the project's root, or in the user's file from its folder.
        path = f"{folder if folder.parent == Path.home() else folder.parent}{path}"
    elif "/" not in path.removesuffix("/**") and not path.startswith("~/"):
        path = f"**/{path}"
    first, *rest = path.removesuffix("/**").split("**/", _MOST_GAPS)
    for gaps in product(("", "*/"), repeat=len(rest)):
        pattern = first + "".join(gap + piece for gap, piece in zip(gaps, rest, strict=True))
        pattern = re.sub(r"\*\*+/?", "*", pattern)
        yield from (pattern, f"{pattern}/*")
