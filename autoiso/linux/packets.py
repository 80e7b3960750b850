"""Receiving the packets that nftables logs, and sending one again."""

import socket
import struct
from collections.abc import Iterator
from typing import NamedTuple

NETFILTER = 12
_CONFIGURE, _REQUEST = 0x401, 1
_COMMAND, _MODE, _THRESHOLD, _PAYLOAD = 1, 2, 5, 9
_BIND, _COPY_PACKET = 1, 2
_CHECKSUM_AT = {socket.IPPROTO_TCP: 16, socket.IPPROTO_UDP: 6}


class Packet(NamedTuple):
    family: socket.AddressFamily
    protocol: int
    address: str  # This and the port are its destination.
    port: int
    data: bytes

    def repeats(self, other: Packet) -> bool:
        """TCP sends a packet again with the same ports and sequence number."""
        own, others = (each.data[_layout(each.data)[0] :][:8] for each in (self, other))
        return self.protocol == other.protocol == socket.IPPROTO_TCP and own == others


def subscribe(channel: socket.socket, group: int) -> None:
    settings = {
        _COMMAND: bytes([_BIND]),
        _MODE: struct.pack(">IBx", 0xFFFF, _COPY_PACKET),
        _THRESHOLD: struct.pack(">I", 1),
    }
    body = struct.pack(">2xH", group)
    for kind, value in settings.items():
        body += struct.pack("HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)
    channel.send(struct.pack("IHHII", 16 + len(body), _CONFIGURE, _REQUEST, 0, 0) + body)


def received(data: bytes) -> Iterator[Packet]:
    start = 0
    while start + 20 <= len(data):
        end, offset = start + max(16, struct.unpack_from("I", data, start)[0]), start + 20
        while offset + 4 <= end:
            size, kind = struct.unpack_from("HH", data, offset)
            if kind == _PAYLOAD and (packet := _parse(data[offset + 4 : offset + size])):
                yield packet
            offset += max(4, (size + 3) & ~3)
        start = (end + 3) & ~3


def _layout(data: bytes) -> tuple[int, bytes]:
    """Where the payload starts, and both addresses."""
    return ((data[0] & 15) * 4, data[12:20]) if data[0] >> 4 == 4 else (40, data[8:40])


def _parse(data: bytes) -> Packet | None:
    if len(data) < 28:
        return None
    start, addresses = _layout(data)
    family, protocol = (socket.AF_INET, data[9]) if data[0] >> 4 == 4 else (socket.AF_INET6, data[6])
    if protocol not in _CHECKSUM_AT or len(data) < start + _CHECKSUM_AT[protocol] + 2:
        return None
    address = socket.inet_ntop(family, addresses[len(addresses) // 2 :])
    return Packet(family, protocol, address, int.from_bytes(data[start + 2 : start + 4]), data)


def with_checksum(packet: Packet) -> bytes:
    """The kernel had left it to the device."""
    start, addresses = _layout(packet.data)
    at = start + _CHECKSUM_AT[packet.protocol]
    data = packet.data[:at] + bytes(2) + packet.data[at + 2 :]
    covered = addresses + struct.pack(">HH", packet.protocol, len(data) - start) + data[start:] + bytes(len(data) % 2)
    return data[:at] + (0xFFFF - int.from_bytes(covered) % 0xFFFF).to_bytes(2) + data[at + 2 :]
