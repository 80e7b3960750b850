"""Passing commands to the agent's extra socket, on which the agent itself refuses to export."""

import socket
from contextlib import suppress

from autoiso.linux import helpers
from autoiso.project import host_tools
from autoiso.rules.keys import Key
from autoiso.services.context import Context
from autoiso.services.transport import relay

# These set up an operation or describe keys, and use none.
_HARMLESS = b"AGENT_ID BYE GETINFO HAVEKEY KEYINFO NOP OPTION READKEY RESET SETHASH SETKEY SETKEYDESC SIGKEY".split()
_MAX_LINE = 1002
_QUESTION = [
    "Let this sandbox use your gpg agent?",
    "It can then sign and decrypt anything with your keys. It cannot export or delete them.",
]


def serve(context: Context, client: socket.socket) -> None:
    env = context.panes.environment()
    host_tools.run(env, "gpgconf", "--launch", "gpg-agent")
    with relay.connect_unix(host_tools.run(env, "gpgconf", "--list-dirs", "agent-extra-socket").strip()) as agent:
        replies = helpers.start_thread("autoiso-keeper's gpg relay", lambda: _pass_replies(agent, client))
        try:
            _pass_commands(context, client, agent)
        finally:
            agent.shutdown(socket.SHUT_RDWR)
            replies.join(5)


def _pass_commands(context: Context, client: socket.socket, agent: socket.socket) -> None:
    approved = False
    with client.makefile("rb") as commands:
        while (line := commands.readline(_MAX_LINE)).endswith(b"\n"):
            if not approved and line.split(b" ")[0].strip() not in _HARMLESS:
                approved = context.may_use_keys(Key.GPG_AGENT, _QUESTION)
                if not approved:
                    client.sendall(b"ERR 67109115 Forbidden by autoiso\n")
                    return
            agent.sendall(line)


def _pass_replies(agent: socket.socket, client: socket.socket) -> None:
    with suppress(OSError):
        while data := agent.recv(1 << 16):
            client.sendall(data)
    with suppress(OSError):
        client.shutdown(socket.SHUT_RDWR)
