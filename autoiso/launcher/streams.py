"""The standard streams of a command that has no terminal. The other modes build on this one."""

import os
import select
import stat
lazy from collections.abc import Callable

from autoiso.base.errors import Refusal
from autoiso.base.pane_messages import TerminalMode
from autoiso.base.wire import Channel
from autoiso.linux.process import signal
lazy from autoiso.base.session_messages import Signal

CHUNK = 1 << 16


class Pump:
    """Copies from one descriptor to a non-blocking one, so that a full reader stalls nothing else."""

    def __init__(self, source: int, sink: int) -> None:
        self.source = source
        self.sink = sink
        self.pending = b""
        self.done = False
        self.admit: Callable[[bytes], bytes] = bytes

    def awaited(self) -> dict[int, int]:
        if self.done:
            return {}
        return {self.sink: select.POLLOUT} if self.pending else {self.source: select.POLLIN}

    def step(self, ready: dict[int, int]) -> None:
        try:
            if not self.pending and not self.done and self.source in ready:
                data = os.read(self.source, CHUNK)
                self.pending, self.done = self.admit(data), not data
            if self.pending:
                self.pending = self.pending[os.write(self.sink, self.pending) :]
        except BlockingIOError:
            pass
        except OSError:
            self.done = True


class Streams:
    mode: TerminalMode = "none"
    terminal_name = ""
    is_interactive = False  # Both input and output are the terminal.
    owns_screen = False  # What the person types goes to the sandbox.
    patience: int | None = None  # After this many milliseconds, `step` wants to run without an event.
    can_ask = False  # All that the sandbox draws on the terminal passes through this process.
    hung_up = False
    offer = ""
    typed = b""  # This is typed ahead of the command, and after it holds what the command left unread.

    def __init__(self) -> None:
        self.fds = [0, 1, 2]
        self.file_input: Pump | None = None
        for fd in self.fds:
            if stat.S_ISDIR(os.fstat(fd).st_mode):
                raise Refusal(f"descriptor {fd} is a folder, which would lead out of the sandbox")
        if stat.S_ISREG(os.fstat(0).st_mode):
            # Through /proc/self/fd a sandbox could reopen the host's file for writing.
            self.fds[0], write_end = os.pipe()
            os.set_blocking(write_end, False)
            self.file_input = Pump(0, write_end)

    def before_start(self) -> None:
        pass

    def awaited(self) -> dict[int, int]:
        return self.file_input.awaited() if self.file_input else {}

    def step(self, ready: dict[int, int]) -> None:
        if self.file_input and not self.file_input.done:
            self.file_input.step(ready)
            if self.file_input.done:
                os.close(self.file_input.sink)

    def on_signal(self, number: int, monitor: Channel) -> None:
        send_signal(monitor, number)

    def on_stop(self, number: int, monitor: Channel) -> None:
        """The command stopped, so stop with it: the shell above us knows only this process."""
        if number != signal.SIGSTOP:  # That one comes from a debugger or a script, which will undo it.
            stop_self(signal.SIGTSTP)
            send_signal(monitor, signal.SIGCONT)

    def lend(self, action: Callable[[int], object]) -> None:
        """Gives the real terminal to `action`. Meanwhile the sandbox can neither read it nor draw."""

    def unread_input(self) -> bytes:
        return b""

    def finish(self, keeps_typing: bool) -> None:
        if self.file_input:
            # Give back what the command did not read, as `while read; do ...; done <file` expects.
            os.set_blocking(self.fds[0], False)
            try:
                unread = len(os.read(self.fds[0], 1 << 20))
            except BlockingIOError:
                unread = 0
            os.lseek(0, -min(unread + len(self.file_input.pending), os.lseek(0, 0, os.SEEK_CUR)), os.SEEK_CUR)


def send_signal(monitor: Channel, number: int) -> None:
    monitor.send(Signal(number))


def stop_self(number: int) -> None:
    """Returns once continued, or at once if no shell does job control over this process."""
    handler = signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    signal.signal(number, handler)
