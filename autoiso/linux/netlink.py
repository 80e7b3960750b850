"""Asking the kernel for addresses and listening ports."""

import ipaddress
import socket
import struct
from collections.abc import Iterator
from typing import NamedTuple

SOCK_DIAG = 4
_HEADER = struct.Struct("IHHII")
_DUMP_REQUEST, _ERROR, _DONE = 0x301, 2, 3
_GET_ADDRESSES, _DIAG_BY_FAMILY = 22, 20
_ADDRESS_GROUPS = 0x10 | 0x100
_CHANGE_REQUEST, _CREATE, _NEW_LINK, _NEW_ROUTE = 0x5, 0x400, 16, 24
_PEER, _OWN = 1, 2
_LOOPBACK_INDEX = 1
_LISTENING = {socket.IPPROTO_TCP: 1 << 10, socket.IPPROTO_UDP: 1 << 7}


class Address(NamedTuple):
    interface: int
    network: ipaddress.IPv4Network | ipaddress.IPv6Network


def _dump(channel: socket.socket, kind: int, request: bytes, flags: int = _DUMP_REQUEST) -> Iterator[bytes]:
    channel.send(_HEADER.pack(_HEADER.size + len(request), kind, flags, 0, 0) + request)
    while True:
        data, offset = channel.recv(1 << 16), 0
        while offset < len(data):
            size, reply_kind, *_ = _HEADER.unpack_from(data, offset)
            if reply_kind in (_DONE, _ERROR):
                if error := -struct.unpack_from("i", data, offset + _HEADER.size)[0]:
                    raise OSError(error, "netlink refused the request")
                return
            yield data[offset + _HEADER.size : offset + size]
            offset += (size + 3) & ~3


def addresses() -> list[Address]:
    """The host's addresses, each with its prefix."""
    found = []
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW) as channel:
        for message in _dump(channel, _GET_ADDRESSES, bytes(8)):
            family, prefix, _, _, interface = struct.unpack_from("BBBBI", message)
            offset = 8
            while offset < len(message) and family in (socket.AF_INET, socket.AF_INET6):
                size, kind = struct.unpack_from("HH", message, offset)
                if kind in (_PEER, _OWN):
                    packed = message[offset + 4 : offset + size]
                    found.append(Address(interface, ipaddress.ip_network((packed, prefix), strict=False)))
                offset += (size + 3) & ~3
    return found


def address_changes() -> socket.socket:
    """Readable whenever an address comes or goes."""
    channel = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW | socket.SOCK_NONBLOCK)
    channel.bind((0, _ADDRESS_GROUPS))
    return channel


def listeners(diagnostics: socket.socket, protocol: int) -> Iterator[tuple[str, int, int]]:
    """Each with its inode. They are those of the namespace where `diagnostics` was made."""
    for family, size in ((socket.AF_INET, 4), (socket.AF_INET6, 16)):
        request = struct.pack("BBxxI", family, protocol, _LISTENING[protocol]) + bytes(48)
        try:
            for message in _dump(diagnostics, _DIAG_BY_FAMILY, request):
                yield (
                    socket.inet_ntop(family, message[8 : 8 + size]),
                    int.from_bytes(message[4:6]),
                    struct.unpack_from("I", message, 68)[0],
                )
        except FileNotFoundError:
            continue  # The kernel was built without it for this protocol.


def serve_on_loopback(channel: socket.socket, address: str) -> None:
    """In the namespace where `channel` was made: `ip link set lo up; ip route add local ADDRESS dev lo`."""
    packed = ipaddress.ip_address(address).packed
    route = struct.pack(
        "8BI", socket.AF_INET if len(packed) == 4 else socket.AF_INET6, len(packed) * 8, 0, 0, 255, 3, 254, 2, 0
    )
    route += struct.pack("HH", 4 + len(packed), 1) + packed + struct.pack("HHI", 8, 4, _LOOPBACK_INDEX)
    list(_dump(channel, _NEW_LINK, struct.pack("4xiII", _LOOPBACK_INDEX, 1, 1), _CHANGE_REQUEST))
    list(_dump(channel, _NEW_ROUTE, route, _CHANGE_REQUEST | _CREATE))
