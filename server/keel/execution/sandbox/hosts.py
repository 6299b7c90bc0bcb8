"""Decides which hosts and addresses the proxy may connect to."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

_NAT64 = IPv6Network("64:ff9b::/96")


def is_listed(host: str, hosts: Iterable[str]) -> bool:
    """Return True if an entry covers the host. Its addresses still have to be checked."""
    host = normalize(host)
    return any(
        entry in (host, "*") or (entry.startswith("*.") and host.endswith(entry[1:]))
        for entry in map(normalize, hosts)
    )


def may_connect(host: str, address: str, hosts: Iterable[str]) -> bool:
    """Return True if `host` is listed, and may lead to `address`.

    Whoever owns a name chooses its addresses. So only a name that was granted exactly may lead to a
    private network, and only a granted address to this machine or its link.
    """
    entries = set(map(normalize, hosts))
    if not is_listed(host, entries):
        return False
    if normalize(address) in entries:
        return True
    target = _embedded_address(ip_address(address))
    is_this_network = target.version == 4 and target.packed[0] == 0
    is_local = target.is_loopback or target.is_link_local or target.is_unspecified
    if is_local or is_this_network or target.is_multicast:
        return False
    is_site_local = isinstance(target, IPv6Address) and target.is_site_local
    is_public = target.is_global and not target.is_reserved and not is_site_local
    return is_public or normalize(host) in entries


def normalize(host: str) -> str:
    host = host.lower().removesuffix(".").removeprefix("[").removesuffix("]")
    try:
        return str(ip_address(host))
    except ValueError:
        return host


def _embedded_address(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """Return the IPv4 address that an IPv6 one stands for, if it stands for one."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address
