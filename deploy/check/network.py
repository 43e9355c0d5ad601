"""A network of its own, where each container has an address and a service's name leads to its replicas."""

import ctypes
import os
import socket
import struct
import subprocess
from collections import defaultdict
from itertools import count
from pathlib import Path
from threading import Thread

CLONE_NEWNS = 0x20000  # Linux's flag for a new mount namespace.
CLONE_NEWNET = 0x40000000  # Its flag for a new network namespace.
SUBNET = "10.77.0"  # Any private range will do, since the namespace is isolated.
OURS = f"{SUBNET}.1"  # This process's address, where it serves DNS.
DNS_HEADER_BYTES = 12
DNS_ADDRESS = 1  # The record type A.
DNS_ANSWER = 0x8180  # The flags of a response with no error.
DNS_NO_SUCH_NAME = 0x8183  # The flags of NXDOMAIN.


class Network:
    """Moves the calling thread into it, away from the machine's. It goes when this process does."""

    def __init__(self, folder: Path) -> None:
        if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNS | CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        (resolver := folder / "resolv.conf").write_text(f"nameserver {OURS}\n")
        _run(
            "mount --make-rprivate /",
            f"mount --bind {resolver} /etc/resolv.conf",
            "mount --mkdir -t tmpfs none /run/netns",
            "ip link set lo up",
            "ip link add name hub up type bridge",
            f"ip address add {OURS}/24 dev hub",
        )
        self.addresses: dict[str, list[str]] = defaultdict(list)
        self._numbers = count(2)
        self._dns = socket.socket(type=socket.SOCK_DGRAM)
        self._dns.bind((OURS, 53))
        Thread(target=self._serve_names, daemon=True).start()

    def join(self, name: str) -> str:
        """Returns a new address, which also names its namespace."""
        address = f"{SUBNET}.{(number := next(self._numbers))}"
        _run(
            f"ip netns add {address}",
            f"ip link add name port{number} master hub up type veth peer name eth0 netns {address}",
            f"ip -n {address} address add {address}/24 dev eth0",
            f"ip -n {address} link set eth0 up",
            f"ip -n {address} link set lo up",
        )
        self.addresses[name].append(address)
        return address

    def _serve_names(self) -> None:
        while True:
            query, sender = self._dns.recvfrom(512)
            end = query.index(0, DNS_HEADER_BYTES) + 1
            known = self.addresses.get(query[DNS_HEADER_BYTES + 1 : end - 1].decode(), [])
            found = known if int.from_bytes(query[end : end + 2]) == DNS_ADDRESS else []
            reply = query[:2] + struct.pack("!5H", DNS_ANSWER if known else DNS_NO_SUCH_NAME, 1, len(found), 0, 0)
            reply += query[DNS_HEADER_BYTES : end + 4]
            for address in found:  # each points back to the name in the question
                reply += struct.pack("!3HIH", 0xC000 + DNS_HEADER_BYTES, DNS_ADDRESS, 1, 0, 4) + socket.inet_aton(
                    address
                )
            self._dns.sendto(reply, sender)


def _run(*commands: str) -> None:
    for command in commands:
        subprocess.run(command.split(), check=True)
