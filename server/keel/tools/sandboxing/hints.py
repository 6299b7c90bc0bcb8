"""Tells the model what the sandbox blocked, from the evidence in a command's output."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from keel.permissions.sandbox.authorization import Grant
from keel.permissions.sensitive_files import is_env_file
from keel.prompt_files import PromptFile
from keel.tools.sandboxing.confinement import Confined
from keel.workspace.folders import absolute_path, is_within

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
    r"(?i)no new privileges|docker\.sock|docker daemon"
    r"|failed to connect to bus|cannot open display|no usable sandbox"
)
_CANNOT_SIGN = re.compile(
    r"(?i)failed to sign|couldn't load public key|no private key found|couldn't get agent socket"
)
_CROSS_DEVICE = re.compile(r"(?i)cross-device link|EXDEV")
_NO_MODULE = re.compile(r"(?i)no module named|cannot find (?:module|package)|MODULE_NOT_FOUND")
_NOT_LOGGED_IN = re.compile(r"(?i)\bE40[13]\b|ENEEDAUTH|\b401\b.{0,20}(?:unauthorized|error)")
_INSTALLS_HOOKS = "[INFO] Initializing environment for"
PACKAGE_FOLDERS = frozenset({"node_modules", ".venv", "venv", "site-packages", "vendor"})
_ACTIVATED = re.compile(r"(?<![\w.~@+/-])([\w.~@+/-]+/bin)/activate\b")
_SAMPLE_BYTES = 2**14
_RELATIVE_PATH = re.compile(r"(?<![\w.:/~@+-])[\w.@+-]+(?:/[\w.@+-]+)+")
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
    folder: Path


def may_need_ports(output: str) -> bool:
    return bool(_REFUSED.search(output))


def explain(evidence: Evidence, confined: Confined, grant: Grant) -> list[str]:
    """Return a note for each thing that was probably blocked, and then how to ask for it."""
    notes = list(_denials(evidence, confined))
    if evidence.failed and confined.policy.pinned and _CROSS_DEVICE.search(evidence.output):
        notes.append(_prompt("cross-device"))
    if confined.policy.is_open:
        return notes
    needs = [*_network(evidence, grant), *_reads(evidence, confined, grant)]
    if grant.mode != "read-only":
        needs += [*_writes(evidence, confined), *_full_access(evidence)]
    elif evidence.failed and _READ_ONLY.search(evidence.output):
        notes.append(_prompt("read-only-mode"))
    return [*notes, *needs, *([_prompt("how-to-ask")] if needs else [])]


def _denials(evidence: Evidence, confined: Confined) -> Iterator[str]:
    output = evidence.output
    denied = {path: rule for path, rule in confined.masks.denied.items() if rule.is_deny}
    is_blocked = _DENIED.search(output) or _READ_ONLY.search(output)
    paths = _mentioned(denied, evidence) if is_blocked else []
    # Module loaders take a folder that they cannot read for a missing one.
    if _NO_MODULE.search(output):
        paths += [path for path in sorted(denied) if not PACKAGE_FOLDERS.isdisjoint(path.parts)]
    for path in list(dict.fromkeys(paths))[:_MAX_NAMED]:
        yield _prompt("denied", path=path, pattern=denied[path].pattern)


def _full_access(evidence: Evidence) -> Iterator[str]:
    if _CANNOT_SIGN.search(evidence.output):
        yield _prompt("signing")
    elif _NEEDS_THE_HOST.search(evidence.output):
        yield _prompt("needs-host")
    if evidence.failed and _INSTALLS_HOOKS in evidence.output:
        yield _prompt("pre-commit")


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


def _reads(evidence: Evidence, confined: Confined, grant: Grant) -> Iterator[str]:
    masks, output = confined.masks, evidence.output
    denied = [path for path, restriction in masks.denied.items() if restriction.is_deny]
    # No grant lifts a deny, and the grant to write a file lets it be read too.
    withheld = [
        path
        for path in {*masks.secrets, *masks.denied}
        if not is_within(path, denied) and path not in evidence.written
    ]
    env_files = [path for path in withheld if path in masks.secrets and is_env_file(path)]
    paths = _mentioned(withheld, evidence) if _DENIED.search(output) else []
    words = set(re.findall(r"\w+", output.upper())) if evidence.failed else set()
    names = {*confined.withheld_variables, *(_variables_in(env_files) if words else ())}
    if set(paths) & set(env_files) or words & {name.upper() for name in names if "_" in name}:
        yield _prompt("secrets")
    elif confined.policy.substitutes and not grant.access.secrets and _NOT_LOGGED_IN.search(output):
        yield _prompt("registry-token")
    paths = [path for path in paths if path not in env_files]
    if _MISSING.search(output) or _DENIED.search(output):
        paths += _out_of_sight(f"{evidence.command}\n{output}", evidence.folder, confined)
    if _NO_MODULE.search(output):
        folders = {evidence.folder, *confined.policy.writable}
        paths += _out_of_sight("\n".join(_editable_installs(folders)), evidence.folder, confined)
    # Without its own Python, an activated environment silently falls back to the system's.
    for folder in _ACTIVATED.findall(evidence.command):
        paths += _out_of_sight(f"{folder}/python", evidence.folder, confined)
    keys = set(filter(_is_private_key, paths))
    if paths := [path for path in dict.fromkeys(paths) if path not in keys]:
        yield _prompt("reads", access=_quoted(f"read:{path}" for path in paths[:_MAX_NAMED]))
    if keys and grant.mode != "read-only" and not _CANNOT_SIGN.search(output):
        yield _prompt("private-key")


def _writes(evidence: Evidence, confined: Confined) -> Iterator[str]:
    policy, masks = confined.policy, confined.masks
    if text := _lines_with(_READ_ONLY, evidence.output):
        named = [path for path in sorted(masks.read_only) if path.name in text]
        paths = named or _paths_in(text, evidence.folder) or list(evidence.written)
        if re.search(r"\.git/|\.git\b.*lock", text):
            yield _prompt("git")
        elif paths:
            yield _prompt("writes", access=_quoted(f"write:{path}" for path in paths[:_MAX_NAMED]))
        else:
            yield _prompt("unnamed-write")
        return
    for path in evidence.written:
        is_withheld = path in masks.secrets and path not in masks.denied
        is_real = not is_withheld and is_within(path, [*policy.writable, Path("/dev")])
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
        home = Path.home().resolve()
        in_home = [path for path in _paths_in(lines, evidence.folder) if path.parent == home]
        if in_home:
            yield _prompt("home", path=in_home[0])


def _lines_with(pattern: re.Pattern[str], output: str) -> str:
    return "\n".join(filter(pattern.search, output.splitlines()))


def _paths_in(text: str, folder: Path) -> list[Path]:
    """Return the real paths of what the text names. Relative ones start at `folder`."""
    names = list(dict.fromkeys([*_PATH.findall(text), *_RELATIVE_PATH.findall(text)]))[:100]
    paths = (absolute_path(name.rstrip("."), folder) for name in names)
    return list(dict.fromkeys(Path(os.path.realpath(path)) for path in paths))


def _editable_installs(folders: Iterable[Path]) -> Iterator[str]:
    """Yield the text of the files by which virtual environments point to other projects."""
    for folder, name in product(sorted(folders), ("*.pth", "__editable__*.py")):
        with suppress(OSError):
            for path in sorted(folder.glob(f"*/lib/python*/site-packages/{name}")):
                yield os.fsdecode(_start_of(path))


def _is_private_key(path: Path) -> bool:
    is_with_keys = not {".ssh", ".gnupg"}.isdisjoint(path.parts) and path.suffix != ".pub"
    return is_with_keys or b"PRIVATE KEY" in _start_of(path)


def _start_of(path: Path) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_SAMPLE_BYTES)
    return b""


def _out_of_sight(text: str, folder: Path, confined: Confined) -> list[Path]:
    """Return the paths in the text that exist, but not in the sandbox."""
    policy, found = confined.policy, []
    private = [Path.home(), *map(Path, ("/tmp", "/run", "/var/run", "/home", "/mnt", "/media"))]
    shown = (*policy.readable, *policy.writable, *dict(policy.substitutes))
    for path in _paths_in(text, folder):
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
