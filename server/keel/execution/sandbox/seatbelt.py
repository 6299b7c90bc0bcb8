"""The sandbox of macOS. It has not been run on a Mac, so Keel uses it only if the probe passes.

Seatbelt filters paths, but cannot replace them. So the home folder and /tmp are refused instead of
being private, and variables point programs to the private folder. Loopback is the user's own.
"""

import socket
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from keel.execution.executor import Executor, ProcessResult, ProcessSpec
from keel.execution.sandbox.backend import Callbacks
from keel.execution.sandbox.policy import SandboxPolicy
from keel.execution.sandbox.proxy import Proxy, proxy_variables
from keel.execution.sandbox.relay import Listener

_SANDBOX_EXEC = "/usr/bin/sandbox-exec"
_CONFINED = """\
(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.logd")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.trustd.agent"))
(allow system-socket (socket-domain AF_UNIX))
(allow file-read*)
(allow file-write* file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (literal "/dev/dtracehelper")
  (subpath "/dev/fd"))
(allow file-write* file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))"""
_OPEN = "(version 1)\n(allow default)"
_LOOPBACK = """\
(allow network-bind (local ip "localhost:*"))
(allow network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""
_UNLISTED_FOLDERS = (
    "/Users",
    "/Volumes",
    "/System/Volumes/Data",
    "/private/tmp",
    "/private/var/tmp",
    "/private/var/folders",
    "/private/var/root",
)
# Each rule names the same operations, because one that is named exactly wins over a wildcard.
# Metadata stays readable, since resolving a path has to look at the folders above it.
_READ = "file-read-data file-read-xattr"
_WRITABLE = (f"allow {_READ}", "allow file-write*")
_READABLE = (f"allow {_READ}", "deny file-write*")
_HIDDEN = (f"deny {_READ}", "deny file-write*")
_CACHES = {
    "XDG_CACHE_HOME": ".cache",
    "UV_CACHE_DIR": ".cache/uv",
    "PIP_CACHE_DIR": ".cache/pip",
    "POETRY_CACHE_DIR": ".cache/pypoetry",
    "npm_config_cache": ".npm",
    "npm_config_store_dir": ".cache/pnpm",
    "YARN_CACHE_FOLDER": ".cache/yarn",
    "BUN_INSTALL_CACHE_DIR": ".cache/bun",
    "DENO_DIR": ".cache/deno",
    "CARGO_HOME": ".cargo",
    "GOCACHE": ".cache/go-build",
    "GOMODCACHE": "go/pkg/mod",
    "GRADLE_USER_HOME": ".gradle",
    "CCACHE_DIR": ".cache/ccache",
    "CLANG_MODULE_CACHE_PATH": ".cache/clang",
}


class Seatbelt:
    def __init__(self, executor: Executor) -> None:
        self._executor = executor

    async def run(
        self, spec: ProcessSpec, policy: SandboxPolicy, callbacks: Callbacks
    ) -> ProcessResult:
        with ExitStack() as stack:
            variables, port = {}, None
            if not policy.is_open:
                proxy = Proxy(policy.hosts, callbacks.on_blocked)
                listener = Listener(socket.socket(), ("127.0.0.1", 0), proxy.serve)
                port = stack.enter_context(closing(listener)).port
                variables = _private_variables(policy.private) | proxy_variables(port)
            # These variables hold no secrets. Setting them here lets the supervisor be reused.
            settings = [f"{name}={value}" for name, value in variables.items()]
            command = [*sandbox_command(policy, port), "/usr/bin/env", *settings, *spec.arguments]
            return await self._executor.run(replace(spec, arguments=command), callbacks.on_output)

    def explain(self, failure: str) -> str:
        return (
            f"The sandbox of macOS does not work here ({failure}). It cannot start inside another "
            "sandbox, so run Keel outside any. Otherwise, please report this message."
        )

    def users_ports(self) -> set[int]:
        return set()

    async def close(self) -> None:
        """Nothing is kept between commands."""


def sandbox_command(policy: SandboxPolicy, proxy_port: int | None) -> list[str]:
    """Return the words that confine the command after them. Paths are passed as parameters."""
    names: dict[Path, str] = {}

    def parameter(path: Path) -> str:
        name = names.setdefault(path, f"PATH_{len(names)}")
        return f'(param "{name}")'

    access: dict[Path, tuple[str, str]] = {}
    private = (policy.private / "tmp", policy.private / "home")
    if not policy.is_open:
        access |= dict.fromkeys([*map(Path, _UNLISTED_FOLDERS), Path.home().resolve()], _HIDDEN)
        access |= dict.fromkeys((*private, *policy.writable), _WRITABLE)
    access |= dict.fromkeys(policy.readable, _READABLE)
    access |= dict.fromkeys(policy.hidden, _HIDDEN)
    rules = [_OPEN if policy.is_open else _CONFINED]
    # The last rule that matches decides, so deeper paths come later.
    for path in sorted(access, key=lambda path: (len(path.parts), path)):
        rules += [f"({rule} (subpath {parameter(path)}))" for rule in access[path]]
    # Rules follow paths, so renaming any folder above a restricted one would lift the restriction.
    above = {parent for path in (*policy.readable, *policy.hidden) for parent in path.parents}
    for path in sorted({*policy.pinned, *above, *private}):
        rules.append(f"(deny file-write-unlink (literal {parameter(path)}))")
    if not policy.is_open:
        # A workspace may hold a socket of the user's, so only the private folders allow any.
        for path in (*private, *filter(Path.is_socket, (*policy.readable, *policy.writable))):
            rules.append(f"(allow network-bind (local unix-socket (subpath {parameter(path)})))")
            rules.append(
                f"(allow network-outbound (remote unix-socket (subpath {parameter(path)})))"
            )
        if policy.ports:
            rules.append(_LOOPBACK)
    if proxy_port:
        rules.append(f'(allow network-outbound (remote ip "localhost:{proxy_port:d}"))')
    definitions = [f"-D{name}={path}" for path, name in names.items()]
    return [_SANDBOX_EXEC, "-p", "\n".join(rules), *definitions, "--"]


def _private_variables(private: Path) -> dict[str, str]:
    for name in ("tmp", "home"):
        (private / name).mkdir(mode=0o700, parents=True, exist_ok=True)
    caches = {name: str(private / "home" / folder) for name, folder in _CACHES.items()}
    return caches | {"TMPDIR": str(private / "tmp"), "TMPPREFIX": str(private / "tmp/zsh")}
