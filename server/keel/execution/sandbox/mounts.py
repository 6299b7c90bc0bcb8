"""Turns a policy into bubblewrap's mounts."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path

from keel.birth_time import birth_time_ns
from keel.execution.sandbox.policy import SandboxPolicy
from keel.execution.sandbox.procfs import named_sockets

assert sys.platform == "linux"

_ROOT = Path("/")
_NO_FOLLOW = os.O_PATH | os.O_NOFOLLOW
_EMPTIED_FOLDERS = ("/run", "/var/run", "/home", "/root", "/mnt", "/media")
_SYSTEM_LINKS = ("/run/current-system", "/run/opengl-driver")
"""NixOS keeps its programs behind these links."""
_HOME_CACHES = frozenset({
    ".cache", ".config", ".local", ".npm", ".yarn", ".pnpm-store", ".node-gyp", ".bun", ".deno",
    ".cargo", "go", ".m2", ".gradle", ".ivy2", ".sbt", ".kotlin", ".konan", ".java", ".android",
    ".nuget", ".dotnet", ".templateengine", ".gem", ".bundle", ".composer", ".mix", ".hex",
    ".cabal", ".stack", ".julia", ".pub-cache", ".dart-tool", ".swiftpm", ".conan2", ".ccache",
    ".conda", ".ipython", ".jupyter", ".matplotlib", ".keras", ".terraform.d", ".pki", ".gnupg",
})  # fmt: skip
"""The folders that programs can write in the sandbox's home. Each is the project's own."""
_ROOTS_SECRETS = (
    "etc/shadow*",
    "etc/gshadow*",
    "etc/security/opasswd",
    "etc/sudoers*",
    "etc/krb5.keytab",
    "etc/ssh/ssh_host_*_key",
    "etc/ssl/private",
    "etc/pki/tls/private",
    "etc/letsencrypt",
    "etc/wireguard",
    "etc/NetworkManager/system-connections",
    "var/backups/*shadow*",
)


class Kind(Enum):
    WRITABLE = auto()
    READABLE = auto()
    HIDDEN = auto()
    EMPTY = auto()
    PRIVATE = auto()
    DEVICES = auto()
    PROCESSES = auto()


@dataclass(frozen=True, slots=True)
class Mount:
    kind: Kind
    source: Path
    inode: int
    mode: int
    born_ns: int = 0
    """Set for a hidden folder, since a new folder at its path may get the same inode."""

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


class MountPlan:
    """The mounts for one command, by their paths inside the sandbox."""

    def __init__(self, policy: SandboxPolicy) -> None:
        self._policy = policy
        self.mounts: dict[Path, Mount] = {}
        self._links: dict[Path, Path] = {}
        policy.private.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._add(Kind.WRITABLE if policy.is_open else Kind.READABLE, [_ROOT])
        if not policy.is_open:
            self._add_system()
            self._add(Kind.WRITABLE, policy.writable)
        else:
            exempt = (p for p in policy.writable if not set(policy.readable).isdisjoint(p.parents))
            self._add(Kind.WRITABLE, exempt)
        self._add(Kind.READABLE, policy.readable)
        self._add(Kind.HIDDEN, policy.hidden)
        for path, source in policy.substitutes:
            around = self._kind_around(path)
            is_there = around is Kind.READABLE and path.exists()
            if is_there or around in (Kind.PRIVATE, Kind.EMPTY):
                self.mounts.setdefault(path, Mount(Kind.READABLE, source, 0, stat.S_IFREG))
        for path in sorted(set(policy.pinned) - set(self.mounts)):
            if self._kind_around(path) is Kind.WRITABLE:
                self._add(Kind.WRITABLE, [path])
        if not policy.is_open:
            # A read-only mount does not stop a connection to a socket.
            self._hide_visible(path for path in named_sockets() if _is_socket(path))
            if os.geteuid() == 0:
                self._hide_visible(path for name in _ROOTS_SECRETS for path in _ROOT.glob(name))
        # Each mount delays the start, and these would show what the one around them shows.
        for path, mount in list(self.mounts.items()):
            is_readable = mount.kind is Kind.READABLE and mount.source == path != _ROOT
            if is_readable and self._kind_around(path) is Kind.READABLE:
                del self.mounts[path]

    def prepare(self) -> list[str]:
        """Make what the mounts need in the private folder, and return bubblewrap's options."""
        options: list[str | Path] = []
        sealed: list[Path] = []
        folders_with_mounts = {parent for path in self.mounts for parent in _parents(path)}
        for path in sorted(self.mounts, key=lambda path: (len(path.parts), path)):
            mount = self.mounts[path]
            if path != _ROOT:
                around = self._mount_point_around(path)
                if self.mounts[around].kind is Kind.PRIVATE:
                    names = path.relative_to(around).parts
                    _clear_the_way(self.mounts[around].source, names, mount.is_folder)
            match mount.kind:
                case Kind.WRITABLE | Kind.PRIVATE:
                    option = "--dev-bind-try" if self._policy.is_open else "--bind-try"
                    options += [option, mount.source, path]
                case Kind.READABLE:
                    options += ["--ro-bind-try", mount.source, path]
                case Kind.DEVICES:
                    options += ["--dev", path]
                case Kind.PROCESSES:
                    options += ["--proc", path]
                case Kind.EMPTY:
                    options += ["--tmpfs", path]
                    sealed.append(path)
                case Kind.HIDDEN if path in folders_with_mounts:
                    options += ["--perms", "0111", "--tmpfs", path]
                    sealed.append(path)
                case Kind.HIDDEN if mask := self._mask(mount):
                    options += ["--ro-bind", mask, path]
                case Kind.HIDDEN:
                    options += ["--perms", "0000", "--tmpfs", path, "--remount-ro", path]
        for link, target in self._links.items():
            if self._kind_around(link) is Kind.EMPTY:
                options += ["--symlink", target, link]
        for path in sealed:
            options += ["--remount-ro", path]
        if not self._policy.is_open:
            self._seal_private_folders()
        return list(map(str, options))

    def _seal_private_folders(self) -> None:
        """Make a write fail where it would seem to reach the user's files, but would not.

        That is the top of the home folder, and the folders that lead to the workspace.
        """
        home = self._policy.private / "home"
        for name in _HOME_CACHES - {entry.name for entry in home.iterdir()}:
            with suppress(FileExistsError):
                (home / name).mkdir(mode=0o700)
        for path, mount in self.mounts.items():
            if mount.kind is Kind.WRITABLE and self._kind_around(path) is Kind.PRIVATE:
                around = self._mount_point_around(path)
                names = path.parent.relative_to(around).parts
                if names and names[0] not in _HOME_CACHES:
                    _seal(self.mounts[around].source, (*names, path.name), mount.is_folder)
        home.chmod(0o500)

    def remove_placeholders(self) -> None:
        """Remove the empty mount point that bubblewrap makes if a path vanishes as it starts."""
        for path, mount in self.mounts.items():
            if mount.kind is not Kind.HIDDEN or self._kind_around(path) is not Kind.WRITABLE:
                continue
            with suppress(OSError):
                status = path.lstat()
                if _mount_of(Kind.HIDDEN, path, status) == mount:
                    continue
                if mount.is_folder:
                    path.rmdir()
                elif status.st_mode == stat.S_IFREG | 0o444 and not status.st_size:
                    path.unlink()

    def _add_system(self) -> None:
        runtime = os.environ.get("XDG_RUNTIME_DIR", "")
        emptied = [*_EMPTIED_FOLDERS, runtime] if runtime.startswith("/") else _EMPTIED_FOLDERS
        self._add(Kind.EMPTY, {Path(os.path.realpath(name)) for name in emptied} - {_ROOT})
        self._add(Kind.DEVICES, [Path("/dev")])
        self._add(Kind.PROCESSES, [Path("/proc")])
        home = Path.home()
        for name, path in (("home", home), ("tmp", Path("/tmp")), ("tmp", Path("/var/tmp"))):
            source = self._policy.private / name
            _clear_the_way(self._policy.private, (name,), is_folder=True)
            source.mkdir(mode=0o700, exist_ok=True)
            if path.resolve() != _ROOT and path.is_dir():
                self.mounts[path.resolve()] = Mount(Kind.PRIVATE, source, 0, stat.S_IFDIR)
        for link in (home, *home.parents, *map(Path, _SYSTEM_LINKS)):
            if os.path.islink(link):  # noqa: PTH114 - unlike Path's, this never raises
                self._links[link.parent.resolve() / link.name] = link.resolve()
        self._links |= {link: link.resolve() for link in self._policy.links}
        for link, target in self._links.items():
            around = self._mount_point_around(link)
            if self.mounts[around].kind is Kind.PRIVATE:
                _make_link(self.mounts[around].source, link.relative_to(around).parts, target)

    def _add(self, kind: Kind, paths: Iterable[Path]) -> None:
        for path in paths:
            try:
                status = path.lstat()
            except OSError:  # What Keel cannot reach, the command cannot reach either.
                continue
            # The policy's paths were resolved, so a link is new and may lead anywhere.
            if not stat.S_ISLNK(status.st_mode):
                self.mounts[path] = _mount_of(kind, path, status)

    def _hide_visible(self, paths: Iterable[Path]) -> None:
        for path in paths:
            is_visible = self._kind_around(path) in (Kind.READABLE, Kind.WRITABLE)
            if is_visible and path not in self.mounts:
                self._add(Kind.HIDDEN, [path])

    def _mount_point_around(self, path: Path) -> Path:
        return next((parent for parent in _parents(path) if parent in self.mounts), _ROOT)

    def _kind_around(self, path: Path) -> Kind:
        return self.mounts[self._mount_point_around(path)].kind

    def _mask(self, mount: Mount) -> Path | None:
        """Return something that cannot be opened, or None if an empty file system will do."""
        if self._policy.is_open and os.geteuid() == 0:
            # Root keeps its power to ignore modes here. The kernel still refuses it a write-only
            # setting, and the details of a process that has more capabilities.
            name = f"/proc/{os.getpid()}/fdinfo" if mount.is_folder else "/proc/sys/vm/drop_caches"
            if Path(name).exists():
                return Path(name)
        if mount.is_folder:
            return None
        mask = self._policy.private / "mask"
        with suppress(FileExistsError):
            mask.touch(mode=0, exist_ok=False)
        return mask


@lru_cache(maxsize=4096)
def _parents(path: Path) -> tuple[Path, ...]:
    """Most commands have the same mounts, and making paths is the slow part of planning them."""
    return tuple(path.parents)


def _mount_of(kind: Kind, path: Path, status: os.stat_result) -> Mount:
    is_hidden_folder = kind is Kind.HIDDEN and stat.S_ISDIR(status.st_mode)
    born_ns = birth_time_ns(path) if is_hidden_folder else 0
    return Mount(kind, path, status.st_ino, status.st_mode, born_ns)


def _is_socket(path: Path) -> bool:
    with suppress(OSError):
        return stat.S_ISSOCK(path.lstat().st_mode)
    return False


def _clear_the_way(folder: Path, names: tuple[str, ...], is_folder: bool) -> None:
    """Remove whatever a command left that would redirect or block a mount below `folder`."""
    descriptor = os.open(folder, os.O_PATH | os.O_DIRECTORY)
    try:
        for depth, name in enumerate(names, 1):
            needs_folder = is_folder or depth < len(names)
            parent, descriptor = descriptor, os.open(name, _NO_FOLLOW, dir_fd=descriptor)
            try:
                mode = os.fstat(descriptor).st_mode
                if needs_folder and stat.S_ISDIR(mode):
                    if mode & stat.S_IRWXU != stat.S_IRWXU:
                        Path(f"/proc/self/fd/{descriptor}").chmod(0o700)
                elif stat.S_ISDIR(mode):
                    aside = f"{name}.{os.urandom(4).hex()}"
                    os.rename(name, aside, src_dir_fd=parent, dst_dir_fd=parent)
                elif needs_folder or not stat.S_ISREG(mode):
                    os.unlink(name, dir_fd=parent)
                    return
            finally:
                os.close(parent)
    except FileNotFoundError:  # Bubblewrap makes the rest.
        return
    finally:
        os.close(descriptor)


def _make_link(folder: Path, names: tuple[str, ...], target: Path) -> None:
    with _opened_parent(folder, names) as parent, suppress(FileExistsError):
        os.symlink(target, names[-1], dir_fd=parent)


def _seal(folder: Path, names: tuple[str, ...], is_folder: bool) -> None:
    """Take away the right to write in the folder that holds a mount point."""
    with _opened_parent(folder, names) as parent:
        if is_folder:
            with suppress(FileExistsError):
                os.mkdir(names[-1], dir_fd=parent)
        Path(f"/proc/self/fd/{parent}").chmod(0o500)


@contextmanager
def _opened_parent(folder: Path, names: tuple[str, ...]) -> Iterator[int]:
    """Make the folders down to the last name's, without following any link, and open that one."""
    _clear_the_way(folder, names[:-1], is_folder=True)
    descriptor = os.open(folder, os.O_PATH | os.O_DIRECTORY)
    try:
        for name in names[:-1]:
            with suppress(FileExistsError):
                os.mkdir(name, dir_fd=descriptor)
            parent, descriptor = descriptor, os.open(name, _NO_FOLLOW, dir_fd=descriptor)
            os.close(parent)
        yield descriptor
    finally:
        os.close(descriptor)
