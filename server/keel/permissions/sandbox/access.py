"""What a command may reach beyond the sandbox's defaults, and how the model asks for it."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from urllib.parse import urlsplit

from keel.config.settings import SandboxSettings
from keel.conversation.errors import RefusedError, ToolError
from keel.permissions.approval_reasons import ApprovalReason, raise_if_denied
from keel.permissions.paths import PathPolicy
from keel.prompt_files import PromptFile
from keel.store.approvals import Approval

_prompt = PromptFile("sandbox")

_HOST = re.compile(r"(?:\*\.(?=[\w-]+\.))?[\w-]+(?:\.[\w-]+)*|[0-9a-f:]+", re.ASCII)
_LOOPBACK = re.compile(r"(?:.*\.)?localhost|127\.[\d.]+|::1|0\.0\.0\.0")
_ALL_SECRETS = "*"


@dataclass(frozen=True, slots=True)
class Access:
    hosts: tuple[str, ...] = ()
    ports: tuple[int, ...] = ()
    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    secrets: bool = False
    """The workspace's `.env` files, and the variables that look like secrets."""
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
            access |= Access(read=(path,)) if kind == "read" else Access(write=(_existing(path),))
        else:
            raise ToolError(_prompt("bad-access", item=item))
    return access


def reasons_to_ask(access: Access, policy: PathPolicy) -> Iterator[ApprovalReason]:
    """Yield what the user has to allow. Raise `RefusedError` for what a rule denies."""
    for host in access.hosts:
        # Whoever denies fetching from a host does not mean that curl may.
        rule = policy.rules.rule_for("webfetch", f"https://{host}/")
        raise_if_denied(rule if rule and not rule.is_catch_all else None, host)
        yield ApprovalReason("host", host, f"connect to {host}", host)
    for port in map(str, access.ports):
        yield ApprovalReason("port", port, f"connect to port {port} on your machine", port)
    if access.secrets:
        reason = "read this project's .env files, and your secret variables"
        yield ApprovalReason("secrets", _ALL_SECRETS, reason, _ALL_SECRETS, always_ask=True)
    for path in (*access.read, *access.write):
        if Path.home().resolve().is_relative_to(path):
            raise RefusedError(_prompt("too-broad", path=path))
    for path in access.read:
        yield from _for_path(policy.check_read(path), f"read {path}")
    for path in access.write:
        reasons = [*policy.check_edit(path), *policy.check_private_descendants(path)]
        unrecorded = ApprovalReason("edit", str(path), always_ask=True)
        yield from _for_path(reasons or [unrecorded], f"change {path}, which cannot be undone")


def standing_access(settings: SandboxSettings, approvals: list[Approval], auto: bool) -> Access:
    """Return what the settings and the stored approvals grant to every command."""

    def patterns(permission: str) -> list[str]:
        return [approval.pattern for approval in approvals if approval.permission == permission]

    def folders(permission: str) -> list[str]:
        return [p.removesuffix("/*") for p in patterns(permission) if p.endswith("/*")]

    def paths(*names: str) -> tuple[Path, ...]:
        return tuple(Path(os.path.realpath(name)) for name in names)

    return Access(
        hosts=(*settings.hosts, *patterns("host"), *(["*"] if auto else [])),
        ports=(*settings.ports, *map(int, filter(_is_port, patterns("port")))),
        read=paths(*settings.read, *folders("read")),
        write=paths(*settings.write, *folders("edit")),
        secrets=bool(patterns("secrets")),
    )


def _for_path(reasons: list[ApprovalReason], action: str) -> Iterator[ApprovalReason]:
    for reason in reasons:
        why = reason.reason.replace(reason.subject, "it", 1)
        text = f"{action}: {why}" if why else action
        yield ApprovalReason(reason.permission, reason.subject, text, reason.pattern, True)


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


def _existing(path: Path) -> Path:
    """Only what exists can be made writable, so a new file needs its folder."""
    return next(existing for existing in (path, *path.parents) if os.path.lexists(existing))
