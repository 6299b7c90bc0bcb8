"""What a command may reach beyond the sandbox's defaults, and how the model asks for it."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from urllib.parse import urlsplit

from keel.config.settings import SandboxSettings
from keel.conversation.errors import RefusedError, ToolError
from keel.permissions.approval_reasons import ApprovalReason, raise_if_denied
from keel.permissions.paths import PathPolicy
from keel.permissions.sandbox.links import resolve_trusted
from keel.permissions.sensitive_files import runs_at_login
from keel.prompt_files import PromptFile
from keel.store.approvals import Approval

_prompt = PromptFile("sandbox")

_HOST = re.compile(r"(?:\*\.(?=[\w-]+\.))?[\w-]+(?:\.[\w-]+)*|[0-9a-f:]+", re.ASCII)
_LOOPBACK = re.compile(r"(?:.*\.)?localhost|127\.[\d.]+|::1|0\.0\.0\.0")
_ALL_SECRETS = "*"
_WRITE = "sandbox_write"
"""This is not `edit`, because undo takes back what a file tool changes outside the workspace."""


@dataclass(frozen=True, slots=True)
class Access:
    hosts: tuple[str, ...] = ()
    ports: tuple[int, ...] = ()
    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    secrets: bool = False
    """The workspace's `.env` files, secret variables, and package managers' tokens."""
    full: bool = False

    def __or__(self, other: "Access") -> "Access":
        pairs = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        return Access(
            *(a or b if isinstance(a, bool) else tuple(dict.fromkeys(a + b)) for a, b in pairs)  # type: ignore[arg-type]
        )


def parse_access(items: Iterable[str], folder: Path) -> Access:
    """Read the `access` argument of a call. Relative paths start at `folder`."""
    access = Access()
    for item in items:
        kind, _, value = (text.strip() for text in item.partition(":"))
        if kind in ("full", "secrets") and not value:
            access |= Access(full=kind == "full", secrets=kind == "secrets")
        elif kind == "port" and _is_port(value):
            access |= Access(ports=(int(value),))
        elif kind == "host" and (network := _parse_host(value)):
            access |= network
        elif kind in ("read", "write") and value and value.isprintable():
            path = Path(os.path.realpath(folder / os.path.expanduser(value)))  # noqa: PTH111
            access |= Access(read=(path,)) if kind == "read" else Access(write=(_to_mount(path),))
        else:
            raise ToolError(_prompt("bad-access", item=item))
    return access


def reasons_to_ask(access: Access, policy: PathPolicy, is_job: bool) -> Iterator[ApprovalReason]:
    """Yield what the user has to allow. Raise `RefusedError` for what a rule denies."""
    shared = "other commands can connect too while this job runs" if is_job else ""
    for host in access.hosts:
        # Whoever denies fetching from a host does not mean that curl may.
        rule = policy.rules.rule_for("webfetch", f"https://{host}/")
        raise_if_denied(rule if rule and not rule.is_catch_all else None, host)
        yield ApprovalReason("host", host, shared, host, access=f"connect to {host}")
    for port in map(str, access.ports):
        action = f"connect to port {port} on your machine"
        yield ApprovalReason("port", port, shared, port, access=action)
    if access.secrets:
        action = "read this project's .env files, your secret variables and your registry tokens"
        yield ApprovalReason("secrets", _ALL_SECRETS, "", _ALL_SECRETS, True, access=action)
    for path in (*access.read, *access.write):
        if _holds_home(path):
            raise RefusedError(_prompt("too-broad", path=path))
    for path in access.read:
        for reason in policy.check_read(path):
            yield replace(reason, always_ask=True, access=f"read {path}")
    for path in access.write:
        verb = "change" if os.path.lexists(path) else "create and change the folder"
        action = f"{verb} {path} with no undo"
        reasons = [*policy.check_edit(path), *policy.check_private_descendants(path)]
        for reason in reasons or [ApprovalReason(_WRITE, str(path))]:
            # A folder's approval is stored as `folder/*`, which has to cover the folder too.
            subject = f"{path}/"
            yield replace(
                reason, permission=_WRITE, subject=subject, always_ask=True, access=action
            )


def create_granted_folders(access: Access) -> None:
    for path in access.write:
        try:
            if not os.path.lexists(path):
                path.mkdir(parents=True)
        except OSError as error:
            raise ToolError(_prompt("cannot-create", path=path, problem=error.strerror)) from None


def standing_access(
    settings: SandboxSettings, approvals: list[Approval], auto: bool, workspace: Sequence[Path]
) -> Access:
    """Return what the settings and the stored approvals grant to every command."""

    def patterns(permission: str) -> list[str]:
        return [approval.pattern for approval in approvals if approval.permission == permission]

    def approved(permission: str) -> list[Path]:
        """An approval names a real path, so any link in it was made afterwards."""
        folders = (p.removesuffix("/*") for p in patterns(permission) if p.endswith("/*"))
        return [Path(folder) for folder in folders if os.path.realpath(folder) == folder]

    def configured(names: Sequence[str]) -> Iterator[Path]:
        return filter(None, (resolve_trusted(Path(name), writable) for name in names))

    approved_writes = approved(_WRITE)
    writable = [*workspace, *approved_writes, *(Path(os.path.realpath(p)) for p in settings.write)]
    return Access(
        hosts=(*settings.hosts, *patterns("host"), *(["*"] if auto else [])),
        ports=(*settings.ports, *map(int, filter(_is_port, patterns("port")))),
        read=(*configured(settings.read), *approved("read")),
        write=(*configured(settings.write), *approved_writes),
        secrets=bool(patterns("secrets")),
    )


def _parse_host(value: str) -> Access | None:
    try:
        address = urlsplit(value if "://" in value else f"//{value}")
        host, port = (address.hostname or "").rstrip("."), address.port
    except ValueError:
        return None
    if _LOOPBACK.fullmatch(host):
        return Access(ports=(port,)) if port else None
    return Access(hosts=(host,)) if _HOST.fullmatch(host) else None


def _is_port(text: str) -> bool:
    return text.isascii() and text.isdecimal() and 0 < int(text[:6]) < 2**16


def _to_mount(path: Path) -> Path:
    """Only what exists can be made writable, so a new file needs its folder.

    The home folder is never granted, so a new folder in it is created instead.
    """
    existing = next(parent for parent in (path, *path.parents) if os.path.lexists(parent))
    is_folder = path.suffix in ("", ".d") and not runs_at_login(path)
    return path if is_folder and _holds_home(existing) else existing


def _holds_home(path: Path) -> bool:
    return Path.home().resolve().is_relative_to(path)
