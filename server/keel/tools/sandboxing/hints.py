"""Tells the model what the sandbox blocked, from the evidence in a command's output."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from keel.permissions.sandbox.authorization import Grant
from keel.permissions.sensitive_files import is_env_file
from keel.prompt_files import PromptFile
from keel.tools.sandboxing.confinement import Confined
from keel.workspace.folders import is_within

_prompt = PromptFile("sandbox")

_MAX_NAMED = 5
_READ_ONLY = re.compile(r"(?i)read-only file system|EROFS|readonly database|resource busy|EBUSY")
_DENIED = re.compile(r"(?i)permission denied|EACCES|operation not permitted|EPERM")
_MISSING = re.compile(r"(?i)no such file|ENOENT|not found|does not exist|cannot find|can't open")
_REFUSED = re.compile(
    r"(?i)connection refused|ECONNREFUSED|(?:failed to|could ?n.t|cannot) connect"
)
_NO_ROUTE = re.compile(
    r"(?i)failure in name resolution|could not resolve host|EAI_AGAIN|network is unreachable"
    r"|ENETUNREACH|UnknownHostException"
)
_NEEDS_THE_HOST = re.compile(
    r"(?i)no new privileges|docker\.sock|docker daemon|failed to sign|couldn't load public key"
    r"|failed to connect to bus|cannot open display|no usable sandbox"
)
_PATH = re.compile(r"""(?<![\w.:/-])(?:~|/[\w.@+-]+)(?:/[\w.@+-]+)+""")
_VARIABLE = re.compile(rb"(?m)^(?:export\s+)?([A-Za-z_]\w{3,})\s*=")


@dataclass(frozen=True, slots=True)
class Evidence:
    command: str
    output: str
    """The start and the end of what it printed."""
    failed: bool
    blocked_hosts: Collection[str]
    users_ports: Collection[int]
    written: Collection[Path]
    """The paths that the command's text says it writes."""


def may_need_ports(output: str) -> bool:
    return bool(_REFUSED.search(output))


def explain(evidence: Evidence, confined: Confined, grant: Grant) -> list[str]:
    """Return a note for each thing that was probably blocked, and then how to ask for it."""
    denials = list(_denials(evidence, confined))
    if confined.policy.is_open:
        return denials
    needs = [
        *_network(evidence, grant),
        *_reads(evidence, confined),
        *_writes(evidence, confined, grant),
    ]
    if _NEEDS_THE_HOST.search(evidence.output):
        needs.append(_prompt("needs-host"))
    return [*denials, *needs, *([_prompt("how-to-ask")] if needs else [])]


def _denials(evidence: Evidence, confined: Confined) -> Iterator[str]:
    if _DENIED.search(evidence.output) or _READ_ONLY.search(evidence.output):
        for path in _mentioned(confined.masks.denied, evidence):
            if (restriction := confined.masks.denied[path]).is_deny:
                yield _prompt("denied", path=path, pattern=restriction.pattern)


def _network(evidence: Evidence, grant: Grant) -> Iterator[str]:
    if hosts := sorted(evidence.blocked_hosts)[: 2 * _MAX_NAMED]:
        yield _prompt("hosts", access=_quoted(f"host:{host}" for host in hosts))
    elif _NO_ROUTE.search(evidence.output):
        yield _prompt("no-route")
    if may_need_ports(evidence.output):
        numbers = set(map(int, re.findall(r"\b\d{2,5}\b", f"{evidence.command} {evidence.output}")))
        if ports := sorted(numbers & set(evidence.users_ports) - set(grant.access.ports)):
            yield _prompt("ports", access=_quoted(f"port:{port}" for port in ports[:_MAX_NAMED]))
        elif not evidence.blocked_hosts and evidence.failed:
            yield _prompt("own-loopback")


def _reads(evidence: Evidence, confined: Confined) -> Iterator[str]:
    masks, output = confined.masks, evidence.output
    asked = [path for path, restriction in masks.denied.items() if not restriction.is_deny]
    paths = _mentioned([*masks.secrets, *asked], evidence) if _DENIED.search(output) else []
    env_files = [path for path in masks.secrets if is_env_file(path)]
    words = set(re.findall(r"\w+", output.upper())) if evidence.failed else set()
    names = {*confined.withheld_variables, *(_variables_in(env_files) if words else ())}
    if set(paths) & set(env_files) or words & {name.upper() for name in names if "_" in name}:
        yield _prompt("secrets")
    paths = [path for path in paths if path not in env_files]
    if _MISSING.search(output) or _DENIED.search(output):
        paths += _out_of_sight(f"{evidence.command}\n{output}", confined)
    if paths:
        yield _prompt("reads", access=_quoted(f"read:{path}" for path in paths[:_MAX_NAMED]))


def _writes(evidence: Evidence, confined: Confined, grant: Grant) -> Iterator[str]:
    policy = confined.policy
    if text := _lines_with(_READ_ONLY, evidence.output):
        if grant.mode == "read-only":
            yield _prompt("read-only-mode")
        elif re.search(r"\.git/|\.git\b.*lock", text):
            yield _prompt("git")
        else:
            named = [p for p in sorted(confined.masks.read_only) if p.name in text]
            paths = named or [Path(name).expanduser() for name in _PATH.findall(text)]
            access = [f"write:{path}" for path in paths[:_MAX_NAMED]] or ["write:PATH"]
            yield _prompt("writes", access=_quoted(access))
        return
    for path in evidence.written:
        is_real = is_within(path, policy.writable) or path.is_relative_to("/dev")
        is_scratch = str(path.parent) in ("/tmp", "/var/tmp") and not os.path.lexists(path)
        if is_real or is_scratch or not os.path.isdir(path.parent):  # noqa: PTH112 - never raises
            continue
        if path.name in evidence.output and (
            _DENIED.search(evidence.output) or _MISSING.search(evidence.output)
        ):
            yield _prompt("writes", access=_quoted([f"write:{path}"]))
        else:  # In the sandbox's own /tmp and caches, a write succeeds but is private.
            yield _prompt("private-write", path=path)
    if not evidence.written and (lines := _lines_with(_DENIED, evidence.output)):
        home = Path.home()
        if any(Path(name).expanduser().parent == home for name in _PATH.findall(lines)):
            yield _prompt("home")


def _lines_with(pattern: re.Pattern[str], output: str) -> str:
    return "\n".join(filter(pattern.search, output.splitlines()))


def _out_of_sight(text: str, confined: Confined) -> list[Path]:
    """Return the paths in the text that exist, but not in the sandbox."""
    policy, found = confined.policy, []
    private = [Path.home(), *map(Path, ("/tmp", "/run", "/var/run", "/home", "/mnt", "/media"))]
    shown = (*policy.readable, *policy.writable)
    for name in list(dict.fromkeys(_PATH.findall(text)))[:100]:
        path = Path(os.path.expanduser(name.rstrip(".")))  # noqa: PTH111 - never raises
        is_private = is_within(path, private) and path not in private
        is_shown = any(path.is_relative_to(other) or other.is_relative_to(path) for other in shown)
        if is_private and not is_shown and os.path.lexists(path):
            found.append(path)
    return found


def _mentioned(paths: Collection[Path], evidence: Evidence) -> list[Path]:
    return [path for path in sorted(paths) if path.name in evidence.output][:_MAX_NAMED]


def _variables_in(env_files: list[Path]) -> Iterator[str]:
    for path in env_files:
        with suppress(OSError):
            yield from (name.decode() for name in _VARIABLE.findall(path.read_bytes()))


def _quoted(items: Iterable[str]) -> str:
    return ", ".join(f'"{item}"' for item in items)
