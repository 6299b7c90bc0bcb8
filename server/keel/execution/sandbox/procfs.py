"""Reads Linux's tables of sockets."""

import os
import struct
from contextlib import suppress
from ipaddress import IPv6Address, ip_address
from pathlib import Path

_LISTENING = "0A"


def listening_ports(process: int | str = "self") -> dict[int, str]:
    """Map each TCP port that listens on a process's loopback to an address that reaches it."""
    ports: dict[int, str] = {}
    for table in ("tcp", "tcp6"):
        for line in _rows(f"/proc/{process}/net/{table}"):
            _, local, _, state, _ = line.split(maxsplit=4)
            if state != _LISTENING:
                continue
            digits, port = local.split(":")
            words = [int(digits[start : start + 8], 16) for start in range(0, len(digits), 8)]
            address = ip_address(struct.pack(f"={len(words)}I", *words))
            if isinstance(address, IPv6Address) and address.ipv4_mapped:
                address = address.ipv4_mapped
            if address.is_unspecified:
                ports.setdefault(int(port, 16), "127.0.0.1" if address.version == 4 else "::1")
            elif address.is_loopback:
                ports.setdefault(int(port, 16), str(address))
    return ports


def named_sockets() -> set[Path]:
    """Return the resolved paths of the Unix sockets that were bound to an absolute path."""
    names = {line.split(maxsplit=7)[-1] for line in _rows("/proc/self/net/unix") if "/" in line}
    return {Path(os.path.realpath(name)) for name in names if name.startswith("/")}


def _rows(table: str) -> list[str]:
    with suppress(OSError):  # The process has ended, or the system has no IPv6.
        return os.fsdecode(Path(table).read_bytes()).split("\n")[1:-1]
    return []
