"""Which addresses a webhook may be sent to."""

import socket
from concurrent.futures import Future
from functools import cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from threading import Thread

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

Address = IPv4Address | IPv6Address

# `is_global` passes some of these, and which ones depends on the version of Python.
NEVER_PUBLIC = [
    ip_network("192.0.0.0/24"),  # Protocol assignments
    ip_network("192.88.99.0/24"),  # 6to4 relays
    ip_network("168.63.129.16/32"),  # Azure's host services
    ip_network("2001::/23"),  # Teredo, and protocol assignments
    ip_network("2002::/16"),  # 6to4
    ip_network("3fff::/20"),  # Documentation
]
# Outside this lie NAT64, IPv4-compatible, site-local and unassigned addresses.
GLOBAL_IPV6 = ip_network("2000::/3")


class AddressRefused(OSError):
    pass


def is_public(address: Address) -> bool:
    if address.version == 6 and address not in GLOBAL_IPV6:
        return False
    listed = any(address in network for network in NEVER_PUBLIC)
    return address.is_global and not address.is_multicast and not listed


def is_allowed(address: Address, port: int) -> bool:
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        address = address.ipv4_mapped
    for network, only_port in allowed_networks():
        if address in network and only_port in (None, port):
            return True
    return is_public(address)


def allowed_networks() -> list[tuple[IPv4Network | IPv6Network, int | None]]:
    return [_parse(entry) for entry in getattr(settings, "WEBHOOKS_ALLOWED_NETWORKS", ())]


@cache
def _parse(entry: str) -> tuple[IPv4Network | IPv6Network, int | None]:
    address, slash, rest = entry.strip().partition("/")
    prefix, _, port = rest.partition(":")
    try:
        return ip_network(address + slash + prefix), int(port) if port else None
    except ValueError as error:
        raise ImproperlyConfigured(
            f"WEBHOOKS_ALLOWED_NETWORKS: {error}. "
            "Write 10.0.0.0/8, or 10.1.2.3/32:8080 for one port."
        ) from None


def resolve(host: str, port: int, timeout: float) -> list[str]:
    """Return the host's addresses, or raise if any one of them is not allowed."""
    addresses = _look_up(host, timeout)
    if not all(is_allowed(ip_address(address), port) for address in addresses):
        raise AddressRefused(f"{host} is not a public address, so webhooks may not go there.")
    return addresses


def _look_up(host: str, timeout: float) -> list[str]:
    """`getaddrinfo` takes no timeout, so it runs in a thread that can be abandoned."""
    answer: Future[list[str]] = Future()

    def ask() -> None:
        try:
            found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
            answer.set_result([str(address[0]) for *_, address in found])
        except (OSError, UnicodeError):
            answer.set_exception(socket.gaierror(f"The name {host} could not be resolved."))

    Thread(target=ask, daemon=True).start()
    return answer.result(timeout)
