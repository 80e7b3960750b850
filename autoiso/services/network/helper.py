"""A process in the sandbox's network namespace. A socket stays in the namespace where it was made."""

import os
import signal
import socket
import threading
from contextlib import suppress

from autoiso.base.wire import Channel
from autoiso.linux import namespaces, process
from autoiso.project import programs


class NetworkHelper:
    def __init__(self, network_namespace: int) -> None:
        self.channel, theirs = Channel.pair()
        self._lock = threading.Lock()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                _serve(theirs, network_namespace)
            finally:
                os._exit(0)
        theirs.close()
        self._call("ready")

    def _call(self, *message: str, fds: tuple[int, ...] = ()) -> tuple[list[str], list[int]]:
        with self._lock:
            self.channel.send(*message, fds=fds)
            reply, received = self.channel.receive_with_fds()
        if reply[:1] != ["done"]:
            raise ConnectionError(f"the network helper failed to {message[0]}")
        return reply[1:], received

    def socket(self, family: int, kind: int, protocol: int = 0) -> socket.socket:
        return socket.socket(fileno=self._call("socket", str(int(family)), str(int(kind)), str(protocol))[1][0])

    def run(self, argv: list[str], stdin: str = "") -> str:
        """With every capability over the namespace."""
        return self._call("run", stdin, *argv)[0][0]

    def end_with_keeper(self, pidfd: int) -> None:
        self._call("adopt", fds=(pidfd,))


def _serve(keeper: Channel, network_namespace: int) -> None:
    process.close_all_but([keeper.fileno(), network_namespace])
    process.set_title("autoiso-network")
    namespaces.enter_owner(network_namespace)
    namespaces.enter(network_namespace)
    adopted = []
    while True:
        message, fds = keeper.receive_with_fds()
        adopted += fds
        try:
            match message:
                case []:
                    break
                case ["socket", family, kind, protocol]:
                    with socket.socket(int(family), int(kind), int(protocol)) as made:
                        keeper.send("done", fds=[made.fileno()])
                case ["run", stdin, *argv]:
                    printed = programs.output(argv, {}, stdin.encode())
                    keeper.send("failed" if printed is None else "done", os.fsdecode(printed or b""))
                case _:
                    keeper.send("done")
        except OSError:
            keeper.send("failed")
    # Without the keeper, nothing would tell the firewall of the host's new addresses.
    for pidfd in adopted:
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(pidfd, signal.SIGKILL)
