"""Linux's sandbox. Each command gets a bubblewrap process of its own."""

import os
import subprocess
import sys
from asyncio import Lock, to_thread
from collections.abc import Callable, Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

assert sys.platform == "linux"

# ruff: noqa: E402
from keel.execution.executor import Executor, ProcessResult, ProcessSpec
from keel.execution.sandbox.backend import Callbacks, system_program, wrapper_environment
from keel.execution.sandbox.mounts import MountPlan
from keel.execution.sandbox.namespace import NetworkNamespace
from keel.execution.sandbox.policy import SandboxPolicy
from keel.execution.sandbox.ports import PortForwarder
from keel.execution.sandbox.procfs import listening_ports
from keel.execution.sandbox.proxy import Proxy, proxy_variables

_OPEN_DESCRIPTORS = 'options=$1 status=$2; shift 2; exec "$@" 3<"$options" 4>"$status"'
_CONFINED = ("--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL")
_UNMASKING_CAPABILITIES = ("SYS_ADMIN", "SYS_PTRACE", "DAC_READ_SEARCH", "SYS_MODULE", "SYS_RAWIO")
_START_ATTEMPTS = 3
_WRAPPER_PREFIXES = (b"bwrap:", b"nsenter:")
_LONGEST_ERROR = 4096
_APPARMOR_SETTING = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_CONTAINER_MARKERS = (Path("/.dockerenv"), Path("/run/.containerenv"))
_PACKAGES = {"bwrap": "bubblewrap", "nsenter": "util-linux"}


class Bubblewrap:
    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._can_disable_userns: bool | None = None
        self._network: PortForwarder | None = None
        self._network_lock = Lock()

    async def run(
        self, spec: ProcessSpec, policy: SandboxPolicy, callbacks: Callbacks
    ) -> ProcessResult:
        command = [_program("bwrap"), "--args", "3", "--json-status-fd", "4", "--", *spec.arguments]
        environment = dict(spec.environment)
        options = [*await self._isolation(policy), "--chdir", os.path.realpath(spec.folder)]
        async with AsyncExitStack() as stack:
            if not policy.is_open:
                nsenter = _program("nsenter")
                network = await self._running_network()
                command = [nsenter, *network.namespace.join_options(), "--", *command]
                for port in policy.ports:
                    await stack.enter_async_context(network.granting(port, callbacks.notify))
                proxy = Proxy(policy.hosts, callbacks.on_blocked)
                proxy_port = await stack.enter_async_context(network.listening(proxy.serve))
                environment |= proxy_variables(proxy_port) | {"TMPDIR": "/tmp"}
                if policy.publishes_ports:
                    stack.enter_context(network.publishing(callbacks.notify))
            # Bubblewrap is not told to die with its parent, which would cut short the grace after
            # TERM. The supervisor adopts the namespace's first process, and ends it.
            wrapped = replace(
                spec,
                arguments=command,
                folder=Path("/"),
                environment=wrapper_environment(),
                wrapper_processes=0 if policy.is_open else 1,
            )
            options += _variable_options(environment)
            plan, attempts = MountPlan(policy), 1
            while True:
                try:
                    return await self._start(wrapped, options + plan.prepare(), callbacks.on_output)
                except _StartError:
                    # The command has not run, so it is safe to start again if a path has vanished.
                    if attempts == _START_ATTEMPTS or MountPlan(policy).mounts == plan.mounts:
                        raise
                finally:
                    plan.remove_placeholders()
                plan, attempts = MountPlan(policy), attempts + 1

    def explain(self, failure: str) -> str:
        for name, package in _PACKAGES.items():
            if not system_program(name):
                return (
                    f"`{name}` is not installed. Install the {package} package, for example with "
                    f"`sudo apt install {package}`, and restart Keel."
                )
        cause = f"Bubblewrap does not work here ({failure})."
        if any(marker.exists() for marker in _CONTAINER_MARKERS):
            return (
                f"{cause} This container probably forbids user namespaces. With Docker, start it "
                "with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
                "--security-opt systempaths=unconfined`."
            )
        with suppress(OSError):
            if _APPARMOR_SETTING.read_text().strip() == "1":
                return (
                    f"{cause} AppArmor restricts user namespaces, as on Ubuntu 24.04. Install the "
                    "apparmor-profiles package, copy "
                    "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict to /etc/apparmor.d, "
                    "and run `sudo systemctl reload apparmor`."
                )
        return (
            f"{cause} It needs version 0.6 or later, and user namespaces: check the system's "
            "user.max_user_namespaces and kernel.unprivileged_userns_clone settings."
        )

    def users_ports(self) -> set[int]:
        return listening_ports().keys() - (self._network.published if self._network else ())

    async def close(self) -> None:
        async with self._network_lock:
            if self._network:
                self._network.close()
            self._network = None

    async def _running_network(self) -> PortForwarder:
        """Return the shared network. Commands that joined one whose holder died keep that one."""
        async with self._network_lock:
            if not self._network or not self._network.namespace.is_alive:
                self._network = PortForwarder(await to_thread(NetworkNamespace, _program("bwrap")))
            return self._network

    async def _isolation(self, policy: SandboxPolicy) -> list[str]:
        if policy.is_open:
            if os.geteuid() != 0:
                return ["--unshare-user"]
            drops = (("--cap-drop", f"CAP_{name}") for name in _UNMASKING_CAPABILITIES)
            return [word for drop in drops for word in drop]
        if self._can_disable_userns is None:
            command = [_program("bwrap"), "--help"]
            usage = await to_thread(
                subprocess.run, command, stdin=subprocess.DEVNULL, capture_output=True, env={}
            )
            self._can_disable_userns = b"--disable-userns" in usage.stdout
        return [*_CONFINED, "--disable-userns"] if self._can_disable_userns else [*_CONFINED]

    async def _start(
        self, spec: ProcessSpec, options: list[str], on_output: Callable[[bytes], None]
    ) -> ProcessResult:
        """Run bubblewrap. Its options hold variables, so they stay off the command line."""
        if any("\0" in option for option in options):
            raise OSError("A path or a variable contains a null character.")
        output = _OutputFilter(on_output)
        with _memory_file() as options_file, _memory_file() as status_file:
            options_file.write_bytes(b"".join(os.fsencode(option) + b"\0" for option in options))
            shell = ["/bin/sh", "-c", _OPEN_DESCRIPTORS, "sh", str(options_file), str(status_file)]
            spec = replace(spec, arguments=[*shell, *spec.arguments])
            result = await self._executor.run(spec, output.write)
            # Bubblewrap reports an exit code only for a command that it has started.
            if (result.exit_code or 0) > 0 and b"exit-code" not in status_file.read_bytes():
                reason = output.held.decode(errors="replace").strip()
                raise _StartError(reason or f"bwrap exited with code {result.exit_code}")
        output.release()
        return result


class _StartError(OSError):
    pass


class _OutputFilter:
    """Holds back output that may be the wrapper's own error rather than the command's."""

    def __init__(self, on_output: Callable[[bytes], None]) -> None:
        self._on_output = on_output
        self._is_released = False
        self.held = b""

    def write(self, data: bytes) -> None:
        self.held += data
        is_wrappers = self.held.startswith(_WRAPPER_PREFIXES) and len(self.held) < _LONGEST_ERROR
        if self._is_released or not is_wrappers:
            self.release()

    def release(self) -> None:
        data, self.held, self._is_released = self.held, b"", True
        if data:
            self._on_output(data)


def _program(name: str) -> str:
    if path := system_program(name):
        return path
    raise OSError(f"`{name}` is not installed.")


def _variable_options(environment: Mapping[str, str]) -> list[str]:
    options = ["--clearenv"]
    for name, value in environment.items():
        options += ["--setenv", name, value]
    return options


@contextmanager
def _memory_file() -> Iterator[Path]:
    """Yield the path of a file that only this user can open, and that never reaches a disk."""
    if hasattr(os, "memfd_create"):
        descriptor = os.memfd_create("keel-sandbox")
    else:  # Portable builds of Python lack it.
        descriptor = os.open("/dev/shm", os.O_TMPFILE | os.O_RDWR, 0o600)
    try:
        yield Path(f"/proc/{os.getpid()}/fd/{descriptor}")
    finally:
        os.close(descriptor)
