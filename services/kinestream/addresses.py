"""Tells this machine's own addresses from those that traffic would cross a network to reach."""

from functools import lru_cache
from ipaddress import ip_address

LOOPBACK = "127.0.0.1"


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    """Whether the host is a loopback address or `localhost`. No name is looked up in DNS."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
