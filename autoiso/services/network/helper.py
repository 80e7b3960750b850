"""A process in the sandbox's network namespace. A socket stays in the namespace where it was made."""

import os
import socket
import threading
from contextlib import suppress

from autoiso.base.pane_messages import Refused
from autoiso.base.wire import UNTIL_CLOSED, Channel, FromHost
from autoiso.linux import helpers, namespaces, process
from autoiso.project import programs

_NAME = "autoiso-network"
_PATIENCE_SECONDS = 15


class MakeSocket(FromHost):
    family: int
    kind: int
    protocol: int


class RunProgram(FromHost):
    argv: list[str]
    stdin: str


class EndWithKeeper(FromHost):
    arguments: list[str]  # No other process has these.


class Result(FromHost):
    printed: str


class NetworkHelper:
    def __init__(self, namespace: int) -> None:
        self.channel, theirs = Channel.pair()
        self._lock = threading.Lock()
        self.pid = helpers.start(_NAME, lambda: _serve(theirs, namespace), keep=[theirs.fileno(), namespace])
        self.pidfd = process.open_pidfd(self.pid)
        theirs.close()

    def _call(self, request: FromHost) -> tuple[str, list[int]]:
        with self._lock:
            self.channel.send(request)
            if not process.wait_for_answer(self.channel.fileno(), self.pid, _PATIENCE_SECONDS):
                process.kill(self.pidfd)  # Its late answer would be taken for the next one.
            reply, received = self.channel.receive_with_fds(Result, Refused)
        if not isinstance(reply, Result):
            raise ConnectionError(reply.cause if isinstance(reply, Refused) else "the network helper has died")
        return reply.printed, received

    def socket(self, family: int, kind: int, protocol: int = 0) -> socket.socket:
        _, [fd] = self._call(MakeSocket(family, kind, protocol))
        return socket.socket(fileno=fd)

    def run(self, argv: list[str], stdin: str = "") -> str:
        """The program has every capability over the namespace."""
        return self._call(RunProgram(argv, stdin))[0]

    def end_with_keeper(self, arguments: list[str]) -> None:
        """It comes before that process starts, so the keeper may die at any moment."""
        self._call(EndWithKeeper(arguments))

    def reap(self) -> None:
        helpers.reap(_NAME, self.pid)


def _serve(keeper: Channel, namespace: int) -> None:
    namespaces.enter_owner(namespace)
    namespaces.enter(namespace)
    adopted: list[str] = []
    while request := keeper.receive(MakeSocket, RunProgram, EndWithKeeper, seconds=UNTIL_CLOSED):
        if isinstance(request, EndWithKeeper):
            adopted = request.arguments
        try:
            _obey(keeper, request)
        except OSError as error:
            keeper.send(Refused.of(error))
    # Without the keeper, nothing would tell the firewall of the host's new addresses.
    while adopted and (pid := process.find_by_arguments(adopted)):
        with suppress(ProcessLookupError):
            process.kill(process.open_pidfd(pid))


def _obey(keeper: Channel, request: FromHost) -> None:
    match request:
        case MakeSocket(family, kind, protocol):
            with socket.socket(family, kind, protocol) as made:
                keeper.send(Result(""), [made.fileno()])
        case RunProgram(argv, stdin):
            printed = programs.output(argv, {}, stdin.encode())
            if printed is None:
                raise ConnectionError(f"{argv[0]} failed")
            keeper.send(Result(os.fsdecode(printed)))
        case _:
            keeper.send(Result(""))
