"""What one sandboxed command may reach. Every path has its symlinks resolved."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class SandboxPolicy:
    """The system is readable. Home folders, /tmp, /run and other disks are not, unless listed.

    Where paths nest, the deeper one decides. Paths that do not exist are left out.
    """

    private: Path
    """The project's own folder, which holds the sandbox's temporary files and caches."""
    readable: tuple[Path, ...] = ()
    """These can be read but not changed, even inside a writable folder."""
    writable: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    """Opening or listing these fails with "Permission denied"."""
    pinned: tuple[Path, ...] = ()
    """Folders that cannot be renamed, so that what is restricted in them keeps its path."""
    links: tuple[Path, ...] = ()
    """Other names of readable paths, such as a `~/.gitconfig` that is a link."""
    substitutes: tuple[tuple[Path, Path], ...] = ()
    """Pairs of a path and the file that is shown there, read-only. Seatbelt cannot do this."""
    hosts: tuple[str, ...] = ()
    """The hosts that the proxy allows. `*.name` covers subdomains, and `*` every public one."""
    ports: tuple[int, ...] = ()
    """The ports of the user's own loopback that the command may connect to."""
    publishes_ports: bool = False
    """True for a background job, whose servers the user's browser can then reach."""
    is_open: bool = False
    """True for full access. Only `hidden`, `readable` and `pinned` then apply."""
