"""TCP signatures (RFC 2385): two sockets can talk only if they hold the same secret."""

import ipaddress
import socket
import struct

_TCP_MD5SIG_EXT, _WITH_PREFIX = 32, 1
# An IPv6 socket may take IPv4 connections too, and has a secret for each kind.
_EVERY_PEER = {socket.AF_INET: ["0.0.0.0"], socket.AF_INET6: ["::", "::ffff:0.0.0.0"]}


def require_signature(sock: socket.socket, secret: bytes) -> None:
    for peer in _EVERY_PEER[sock.family]:
        address = struct.pack("=H6x16s", sock.family, ipaddress.ip_address(peer).packed)
        option = struct.pack("=128sBBHi80s", address, _WITH_PREFIX, 0, len(secret), 0, secret)
        sock.setsockopt(socket.IPPROTO_TCP, _TCP_MD5SIG_EXT, option)


def signing_socket(secret: bytes) -> socket.socket:
    sock = socket.socket()
    require_signature(sock, secret)
    return sock
