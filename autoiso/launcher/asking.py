"""Outside tmux, putting a sandbox's question to the person on the real terminal."""

import os

from autoiso.base.session_messages import Ask, HangUp, Moved, Notice, Staleness, Switch, TypedInto
from autoiso.base.wire import Channel, FromHost
from autoiso.launcher.streams import Streams
from autoiso.linux import process
from autoiso.project import programs

_PATIENCE_SECONDS = 24 * 3600
_LAST_WORDS_SECONDS = 0.3


def ask(streams: Streams, keeper: Channel, question_id: str) -> list[FromHost | None]:
    """Returns what else the keeper has said meanwhile."""
    heard: list[FromHost | None] = []

    def on_terminal(terminal: int) -> None:
        argv = [programs.own("autoiso"), "requests", "--popup", question_id]
        onto_streams = [(os.POSIX_SPAWN_DUP2, terminal, fd) for fd in range(3)]
        pid = os.posix_spawn(argv[0], argv, os.environ, file_actions=onto_streams)
        ended, patience = process.open_pidfd(pid), _LAST_WORDS_SECONDS
        while process.wait_for_any([keeper.fileno(), ended], _PATIENCE_SECONDS)[:1] == [keeper.fileno()]:
            message = keeper.receive(Ask, HangUp, Switch, Staleness, Moved, Notice, TypedInto)
            if isinstance(message, Ask):
                # It has been answered. If that was here, a requested command now runs on this terminal.
                patience = _PATIENCE_SECONDS if process.wait_readable(ended, patience) or _has_child(pid) else 0
                break
            heard.append(message)
            if not isinstance(message, Notice | Staleness | Moved | TypedInto):
                break
        os.close(ended)
        process.wait_or_kill(pid, patience)

    streams.lend(on_terminal)
    return heard


def _has_child(pid: int) -> bool:
    return bool(process.read_proc(pid, f"task/{pid}/children"))
