"""Passing on only the requests to list and to sign. `ssh-add -D` would wipe the host's keys."""

import socket
from io import BufferedReader

from autoiso.rules.keys import Key
from autoiso.services.context import Context
from autoiso.services.transport import relay
from autoiso.state.log import REFUSED

_LIST, _SIGN, _EXTENSION = b"\x0b", b"\x0d", b"\x1b"
# By this the agent learns where a key is used. It only ever narrows what the agent will sign.
_BINDS_SESSION = _EXTENSION + b"\0\0\0\x18session-bind@openssh.com"
_FAILURE = b"\0\0\0\1\5"
_MAX_MESSAGE = 256 << 10
_AGENT_SECONDS = 300  # The agent may ask the person for a passphrase or a touch.
_QUESTION = [
    "Let this sandbox use your ssh agent?",
    "It can then log in and sign as you wherever the agent's keys are accepted, not only at this project's "
    "remotes. It cannot read, add or remove keys.",
]


def serve(context: Context, path: str, client: socket.socket) -> None:
    agent = relay.connect_unix(path)
    agent.settimeout(_AGENT_SECONDS)
    with agent, agent.makefile("rb") as replies, client.makefile("rb") as requests:
        while True:
            message = _read_message(requests)
            kind = message[4:5]
            is_binding = message[4:].startswith(_BINDS_SESSION)
            if kind == _LIST or is_binding or (kind == _SIGN and context.may_use_keys(Key.SSH_AGENT, _QUESTION)):
                agent.sendall(message)
                client.sendall(_read_message(replies))
            else:
                if kind not in (_SIGN, _EXTENSION):
                    context.log.add("ssh_agent", REFUSED, "change the agent", f"message {kind[0]}")
                client.sendall(_FAILURE)


def _read_message(source: BufferedReader) -> bytes:
    head = source.read(4)
    size = int.from_bytes(head)
    if not 0 < size <= _MAX_MESSAGE or len(body := source.read(size)) != size:
        raise ConnectionError("closed")
    return head + body
