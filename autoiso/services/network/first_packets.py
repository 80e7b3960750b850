"""With `local = "ask"`, the first packet to a port of the host or the LAN waits here for its verdict."""

import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from autoiso.base import files
from autoiso.linux import packets, process
from autoiso.linux.packets import Packet
from autoiso.plan.decide import Verdict
from autoiso.policy import locality
from autoiso.policy.locality import Place
from autoiso.services.context import Context
from autoiso.services.network import ports
from autoiso.services.network.gateway import LOG_GROUP, PASSED_MARK, REFUSED_MARK, Gateway
from autoiso.services.network.ports import Endpoint, Side
from autoiso.services.questions import NO, PATIENCE_SECONDS, OpenQuestion
from autoiso.services.transport.dialer import LOCAL_WARNING
from autoiso.state.instances import Instance
from autoiso.state.log import REFUSED

_LOOK_SECONDS = 0.05
_MOST_HELD = 50


class _Held(NamedTuple):
    question: OpenQuestion
    deadline: float
    packets: list[Packet]


class FirstPackets:
    def __init__(
        self, context: Context, gateway: Gateway, own: Side, host: Side, serve: Callable[[Endpoint], bool]
    ) -> None:
        """`serve` starts listening at an address that stands in for a host's name, and says if it is one."""
        self.context = context
        self.gateway = gateway
        self.own_side, self.host_side = own, host
        self.serve_stand_in = serve
        self.held: dict[str, _Held] = {}
        self.senders: dict[int, socket.socket] = {}
        self.log = own.make(socket.AF_NETLINK, socket.SOCK_RAW, packets.NETFILTER)
        packets.subscribe(self.log, LOG_GROUP)
        self.log.setblocking(False)
        context.loop.add(self.log.fileno(), self._receive)

    def _receive(self) -> None:
        with suppress(OSError):  # A packet that is lost here is sent again by TCP.
            for packet in packets.received(self.log.recv(1 << 17)):
                self._judge(packet)

    def _judge(self, packet: Packet) -> None:
        kind = socket.SOCK_STREAM if packet.protocol == socket.IPPROTO_TCP else socket.SOCK_DGRAM
        endpoint, place = Endpoint(kind, packet.address, packet.port), locality.place_of_address(packet.address, [])
        place = place if place is Place.LOOPBACK else Place.LAN
        if self.serve_stand_in(endpoint) or (place is Place.LOOPBACK and not self._host_answers_at(endpoint)):
            self._send(packet, PASSED_MARK)  # The sandbox's own kernel answers it.
            return
        subject, questions = locality.subject(packet.address, packet.port), self.context.questions
        if subject in self.held:
            # pasta resets a connection whose first packet it gets twice.
            others = [each for each in self.held[subject].packets[-_MOST_HELD:] if not packet.repeats(each)]
            self.held[subject].packets[:] = [*others, packet]
            return
        verdict = self.context.dialer.verdict(packet.address, packet.port, place)
        is_asked = verdict is Verdict.ASKED and questions.standing_answer("local", subject) is None
        holder = self.host_side.holder_of(endpoint) if is_asked and place is Place.LOOPBACK else None
        if verdict is Verdict.ALLOWED or (holder and holder in self._keepers_of_project()):
            self._open(endpoint, place)
            if place is Place.LOOPBACK or kind == socket.SOCK_STREAM:  # A datagram to the LAN was refused, not held.
                self._send(packet, PASSED_MARK)
        elif is_asked and (question := questions.begin("local", subject, _question(subject, holder))):
            self.held[subject] = _Held(question, time.monotonic() + PATIENCE_SECONDS, [packet])
            self.context.loop.later(_LOOK_SECONDS, self._look_at_held)
        else:
            self._refuse(packet)

    def _host_answers_at(self, endpoint: Endpoint) -> bool:
        twins = ports.LOOPBACKS if endpoint.address in ports.LOOPBACKS else (endpoint.address,)
        listening = self.host_side.listening()
        return any(endpoint._replace(address=address) in listening for address in twins)

    def _keepers_of_project(self) -> set[int]:
        """Each offers its own sandbox's ports on the host, and the panes of a project reach each other."""
        found = set()
        for instance in Instance.all(self.context.project):
            with suppress(OSError):
                if info := instance.info():
                    bubblewrap = int(process.stat_fields(info.pid)[process.PARENT])
                    found.add(int(process.stat_fields(bubblewrap)[process.PARENT]))
        return found

    def _open(self, endpoint: Endpoint, place: Place) -> None:
        if place is Place.LOOPBACK:
            self.own_side.offer({*self.own_side.offered, endpoint})
        elif (endpoint.address, endpoint.port) not in self.gateway.allowed:
            self.gateway.allowed.add((endpoint.address, endpoint.port))
            self.gateway.refresh()

    def _refuse(self, packet: Packet) -> None:
        self.context.log.add("local", REFUSED, locality.subject(packet.address, packet.port), "not approved")
        self._send(packet, REFUSED_MARK)

    def _look_at_held(self) -> None:
        for subject, held in list(self.held.items()):
            if time.monotonic() > held.deadline:
                self.context.questions.answer(held.question.question.id, NO)
            if held.question.answered.is_set():
                del self.held[subject]
                for packet in held.packets:
                    with suppress(OSError):
                        (self._judge if self.context.questions.standing_answer("local", subject) else self._refuse)(
                            packet
                        )
        if self.held:
            self.context.loop.later(_LOOK_SECONDS, self._look_at_held)

    def _send(self, packet: Packet, mark: int) -> None:
        if packet.family not in self.senders:
            self.senders[packet.family] = self.own_side.make(packet.family, socket.SOCK_RAW, socket.IPPROTO_RAW)
        sender = self.senders[packet.family]
        sender.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, mark)
        with suppress(PermissionError):  # The firewall has refused it, as the mark asked.
            sender.sendto(packets.with_checksum(packet), socket.MSG_DONTWAIT, (packet.address, 0))


def _question(subject: str, holder: int | None) -> list[str]:
    program = files.read_text(f"/proc/{holder}/comm").strip() if holder else ""
    program = "another project's sandbox" if program == "autoiso-keeper" else program
    return [f"Let this sandbox reach {subject}{f', where {program} listens' if program else ''}?", LOCAL_WARNING]
