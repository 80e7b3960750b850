"""A refused pane stays open, since closing it would take the message along."""

import os
import termios

from autoiso.base import errors
from autoiso.base.errors import Refusal
from autoiso.launcher import bypass
from autoiso.launcher.tmux_pane import Pane
from autoiso.linux import process


def would_close_terminal(pane: Pane | None, is_shell: bool) -> bool:
    leader = os.getsid(0)
    if not (os.isatty(0) and os.isatty(2) and (pane or is_shell)):
        return False
    # Unlike other shells, `fish -c` does not exec its one command.
    return leader == os.getpid() or (leader == os.getpgrp() and process.read_proc(leader, "comm") == b"fish\n")


RETRY, BYPASS, QUIT = "retry", "bypass", "quit"


def ask_next_step() -> str:
    """A bypass is recorded before it is returned."""
    while True:
        termios.tcflush(0, termios.TCIFLUSH)  # What was typed for the shell is not an answer.
        os.write(2, b"\nNothing was run. [r]etry (Enter), [b]ypass: a shell that is NOT isolated, [q]uit: ")
        line = os.read(0, 1024)
        answer = line.strip().lower()
        if not line or answer in (b"q", b"quit"):
            return QUIT
        if answer in (b"", b"r", b"retry"):
            return RETRY
        if answer in (b"b", b"bypass"):
            try:
                bypass.record()
            except (Refusal, OSError) as error:
                errors.as_refusal(error).report()
            else:
                return BYPASS
