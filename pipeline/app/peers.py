"""Whose program is at the other end of a connection. Every user of a machine shares its loopback."""

import os
import socket
import struct
import sys
from contextlib import suppress
from pathlib import Path

Address = tuple[str, int]

ROOT = 0  # can read the videos anyway, and may relay a connection, as from Windows into WSL
TABLES = {"/proc/net/tcp": "", "/proc/net/tcp6": "::ffff:"}  # and how each begins an IPv4 address
TRIES = 3  # a table is read in pieces, and may lose a row if other connections close meanwhile

_callers: set[int] = set()  # processes that have connected before, and so are looked at first


def is_own(client: Address, server: Address) -> bool:
    """Say whether the system shows that this user, or root, opened a connection."""
    if sys.platform != "linux":
        return _held_by_own_process(client, server)
    owners = (_owner(client, server) for _ in range(TRIES))
    return next((owner for owner in owners if owner is not None), None) in (os.geteuid(), ROOT)


def _spelled(address: Address, prefix: str) -> str:
    """Return an address as Linux's tables have it: 127.0.0.1:80 is 0100007F:0050."""
    packed = socket.inet_pton(socket.AF_INET6 if prefix else socket.AF_INET, prefix + address[0])
    return "".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", packed)) + f":{address[1]:04X}"


def _owner(client: Address, server: Address) -> int | None:
    for table, prefix in TABLES.items():
        ends = f" {_spelled(client, prefix)} {_spelled(server, prefix)} "
        with suppress(OSError), Path(table).open() as lines:
            for line in lines:
                if ends in line:
                    user, _, inode = line.split()[7:10]
                    if inode != "0":  # a socket that its program has closed is listed as root's
                        return int(user)
    return None


def _held_by_own_process(client: Address, server: Address) -> bool:
    """Elsewhere, as on macOS, a user may list only their own processes' connections."""
    import psutil

    for process in sorted(psutil.process_iter(), key=lambda each: each.pid not in _callers):
        with suppress(psutil.Error):
            if process.uids().real == os.getuid() and any(
                (each.laddr, each.raddr) == (client, server) for each in process.net_connections("tcp4")
            ):
                _callers.add(process.pid)
                return True
    return False
