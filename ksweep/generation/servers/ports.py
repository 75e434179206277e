"""Who can reach a server's port, and locking it against the other users of its node.

The lock is a TCP signature (RFC 2385), which needs no privilege and no help from the server: once
its listening socket has a secret, the kernel drops each packet that was not signed with it.
"""

import ctypes
import glob
import ipaddress
import os
import re
import socket
import struct
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ksweep.generation.client.tcp_signature import require_signature

_ESTABLISHED, _LISTENING = "01", "0A"
_PIDFD_OPEN, _PIDFD_GETFD = 434, 438  # conda-forge's Python lacks os.pidfd_open.
_ACCEPT_SECONDS, _POLL_SECONDS = 30, 0.02


class _Socket(NamedTuple):
    """A row of the kernel's table, with the addresses as it writes them."""

    local: str
    remote: str
    state: str
    uid: int
    inode: int

    @property
    def host(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
        words = [int(word, 16) for word in re.findall(r"\w{8}", self.local)]
        address = ipaddress.ip_address(struct.pack(f"={len(words)}I", *words))
        return getattr(address, "ipv4_mapped", None) or address


def free_port() -> int:
    with socket.socket() as probe:  # On every interface, but it never listens.
        probe.bind(("", 0))
        return int(probe.getsockname()[1])


def address_beyond_loopback(port: int) -> str | None:
    """On which something listens at this port."""
    return next((str(each.host) for each in _listeners(port) if not each.host.is_loopback), None)


def lock(port: int, secret: bytes, pids: Collection[int]) -> None:
    """Raises `OSError` unless these processes hold the port, and we may reach into them."""
    unlocked = {each.inode for each in _listeners(port)}
    for inode, listener in _borrowed(unlocked, pids):
        require_signature(listener, secret)
        unlocked.discard(inode)
    if unlocked:
        raise OSError("a process that its command did not start holds the port")
    # One in the server's queue has no descriptor until the server accepts it.
    deadline = time.monotonic() + _ACCEPT_SECONDS
    while others := _connections_of_others(port):
        if time.monotonic() > deadline:
            raise OSError("another user's connection to it cannot be closed")
        for _, connection in _borrowed(others, pids):
            with suppress(OSError):  # It has ended meanwhile.
                connection.shutdown(socket.SHUT_RDWR)
        time.sleep(_POLL_SECONDS)


def _sockets() -> Iterator[_Socket]:
    for table in filter(Path.exists, map(Path, ("/proc/net/tcp", "/proc/net/tcp6"))):
        for row in map(str.split, table.read_text().splitlines()[1:]):
            yield _Socket(row[1], row[2], row[3], int(row[7]), int(row[9]))


def _at(port: int, state: str, sockets: Iterable[_Socket]) -> list[_Socket]:
    return [each for each in sockets if each.state == state and each.local[-4:] == f"{port:04X}"]


def _listeners(port: int) -> list[_Socket]:
    return _at(port, _LISTENING, _sockets())


def _connections_of_others(port: int) -> set[int]:
    """The server's ends of those that other users made before the lock."""
    sockets = [*_sockets()]
    ours = {(each.remote, each.local) for each in sockets if each.uid == os.geteuid()}
    served = _at(port, _ESTABLISHED, sockets)
    return {each.inode for each in served if (each.local, each.remote) not in ours}


def _borrowed(inodes: set[int], pids: Iterable[int]) -> Iterator[tuple[int, socket.socket]]:
    """Our own descriptors for these sockets of these processes."""
    wanted = {f"socket:[{inode}]": inode for inode in inodes}
    for pid in pids if wanted else ():
        for link in glob.glob(f"/proc/{pid}/fd/*"):
            inode = None
            with suppress(OSError):  # It was closed meanwhile.
                inode = wanted.pop(os.readlink(link), None)
            if inode:
                with socket.socket(fileno=_copy_descriptor(pid, int(Path(link).name))) as borrowed:
                    yield inode, borrowed


def _copy_descriptor(pid: int, descriptor: int) -> int:
    def call(number: int, *arguments: int) -> int:
        if (result := libc.syscall(*map(ctypes.c_long, (number, *arguments)))) < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        return int(result)

    libc = ctypes.CDLL(None, use_errno=True)
    process = call(_PIDFD_OPEN, pid, 0)
    try:
        return call(_PIDFD_GETFD, process, descriptor, 0)
    finally:
        os.close(process)
