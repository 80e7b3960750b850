"""The host's ssh and gpg agents, reduced to using keys."""

import socket
import threading
from contextlib import suppress

from autoiso.base.wire import Channel
from autoiso.policy.model import Policy
from autoiso.project import host_tools
from autoiso.services.questions import Requests
from autoiso.state.log import ALLOWED, REFUSED, Log

_SSH_LIST, _SSH_SIGN = b"\x0b", b"\x0d"
_SSH_FAILURE = b"\0\0\0\1\5"
_SSH_MAX_MESSAGE = 256 << 10
# They set up an operation or describe keys, and use none.
_GPG_HARMLESS = (
    b"AGENT_ID BYE GETINFO HAVEKEY KEYINFO NOP OPTION READKEY RESET SETHASH SETKEY SETKEYDESC SIGKEY".split()
)
_GPG_MAX_LINE = 1002
_QUESTIONS = {
    "ssh_agent": [
        "Let this sandbox use your ssh agent?",
        "It can then log in and sign as you wherever the agent's keys are accepted, not only at this project's "
        "remotes. It cannot read, add or remove keys.",
    ],
    "gpg_agent": [
        "Let this sandbox use your gpg agent?",
        "It can then sign and decrypt anything with your keys. It cannot export or delete them.",
    ],
}


def _connect(path: str) -> socket.socket:
    channel = Channel.connect(path) if path.startswith("/") else None
    if channel is None:
        raise ConnectionError("the host has no agent")
    return socket.socket(fileno=channel.socket.detach())


def _read_ssh_message(source: socket.socket) -> bytes:
    head = source.recv(4, socket.MSG_WAITALL)
    size = int.from_bytes(head)
    if not 0 < size <= _SSH_MAX_MESSAGE or len(body := source.recv(size, socket.MSG_WAITALL)) != size:
        raise ConnectionError("closed")
    return head + body


class Agents:
    def __init__(self, policy: Policy, requests: Requests, log: Log) -> None:
        self.policy = policy
        self.requests = requests
        self.log = log

    def _may_use(self, kind: str) -> bool:
        allowed = self.policy.credential(kind) is True or self.requests.ask(kind, "keys", _QUESTIONS[kind])
        self.log.add(kind, ALLOWED if allowed else REFUSED, "use a key", "" if allowed else "not approved")
        return allowed

    def serve_ssh(self, host_socket: str, client: socket.socket) -> None:
        """Only list and sign: `ssh-add -D` would wipe the host's keys."""
        with _connect(host_socket) as agent:
            while True:
                message = _read_ssh_message(client)
                kind = message[4:5]
                if kind == _SSH_LIST or (kind == _SSH_SIGN and self._may_use("ssh_agent")):
                    agent.sendall(message)
                    client.sendall(_read_ssh_message(agent))
                else:
                    if kind not in (_SSH_SIGN, b"\x1b"):  # Every ssh tries an extension first.
                        self.log.add("ssh_agent", REFUSED, "change the agent", f"message {kind[0]}")
                    client.sendall(_SSH_FAILURE)

    def serve_gpg(self, client: socket.socket) -> None:
        """Through the extra socket, on which the agent itself refuses to export."""
        host_tools.run("gpgconf", "--launch", "gpg-agent")
        with _connect(host_tools.run("gpgconf", "--list-dirs", "agent-extra-socket").strip()) as agent:
            replies = threading.Thread(target=_pass_gpg_replies, args=(agent, client), daemon=True)
            replies.start()
            try:
                self._pass_gpg_commands(client, agent)
            finally:
                agent.shutdown(socket.SHUT_RDWR)
                replies.join()

    def _pass_gpg_commands(self, client: socket.socket, agent: socket.socket) -> None:
        approved = False
        with client.makefile("rb") as commands:
            while (line := commands.readline(_GPG_MAX_LINE)).endswith(b"\n"):
                if not approved and line.split(b" ")[0].strip() not in _GPG_HARMLESS:
                    approved = self._may_use("gpg_agent")
                    if not approved:
                        return client.sendall(b"ERR 67109115 Forbidden by autoiso\n")
                agent.sendall(line)
        return None


def _pass_gpg_replies(agent: socket.socket, client: socket.socket) -> None:
    with suppress(OSError):
        while data := agent.recv(1 << 16):
            client.sendall(data)
    with suppress(OSError):
        client.shutdown(socket.SHUT_RDWR)
