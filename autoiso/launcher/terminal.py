"""The two ways to give a sandbox a terminal. It never holds one that a host shell will read again."""

import fcntl
import os
import select
import termios
import time
lazy from collections.abc import Callable

from autoiso.base.session_messages import GiveTerminal, Signal
from autoiso.base.wire import Channel
from autoiso.launcher.clipboard_filter import ClipboardFilter
from autoiso.launcher.streams import CHUNK, Pump, Streams, stop_self
from autoiso.linux import process
from autoiso.linux.process import signal

_IFLAG, _OFLAG, _LFLAG, _CC = 0, 1, 3, 6
_MIRROR_AFTER_MS = 30
# It ends any unfinished escape, and undoes colours, character sets and margins that could hide a question.
_PLAIN_TEXT = b"\x18\x1b\\\x1b[0m\x1b(B\x0f\x1b7\x1b[r\x1b8\x1b[?7h\x1b[?2026l\r\n\x1b[J"
_PASTE_ENABLED = b"\x1b[?2004h"
_OFFER_SECONDS = 3
_PAUSE_SECONDS = 0.03
_MAX_TYPED = 1 << 15


def _read_typing(terminal: int, pause: float) -> bytes:
    """Reads until a pause, unfinished lines too."""
    typed = b""
    try:
        saved, raw = termios.tcgetattr(terminal), termios.tcgetattr(terminal)
        raw[_LFLAG] &= ~(termios.ICANON | termios.ECHO)
        raw[_CC][termios.VMIN], raw[_CC][termios.VTIME] = 0, 0
        termios.tcsetattr(terminal, termios.TCSANOW, raw)
        while len(typed) < _MAX_TYPED and process.wait_readable(terminal, pause) and (more := os.read(terminal, 4096)):
            typed += more
        termios.tcsetattr(terminal, termios.TCSANOW, saved)
    except OSError, termios.error:
        pass  # The terminal has closed.
    return typed


class HandedOver(Streams):
    """A tmux pane's own terminal, which ends with the pane. Nothing is relayed."""

    mode = "handed-over"
    is_interactive = owns_screen = True

    def __init__(self) -> None:
        super().__init__()
        self.fds.append(0)
        self.terminal_name = os.ttyname(0)

    def before_start(self) -> None:
        # Giving up a terminal sends its foreground, which is this process, a hang-up.
        handler = signal.signal(signal.SIGHUP, signal.SIG_IGN)
        fcntl.ioctl(0, termios.TIOCNOTTY)
        signal.signal(signal.SIGHUP, handler)

    def awaited(self) -> dict[int, int]:
        return {0: select.POLLHUP}

    def step(self, ready: dict[int, int]) -> None:
        self.hung_up = 0 in ready

    def unread_input(self) -> bytes:
        return _read_typing(0, _PAUSE_SECONDS)

    def on_stop(self, number: int, monitor: Channel) -> None:
        # No shell stands above a pane's first program, so tmux too continues one that stops.
        if number != signal.SIGSTOP:
            monitor.send(Signal(signal.SIGCONT))


class PrivatePty(Streams):
    """A new terminal, relayed to the real one.

    In a pipeline or in the background the command starts as a background job of the new terminal,
    and keys are relayed only once it asks for them. `isolate make | less` leaves them to less.
    """

    def __init__(self, terminals: list[int]) -> None:
        super().__init__()
        self.real = (
            os.open(f"/proc/self/fd/{terminals[0]}", os.O_RDWR | os.O_NOCTTY)
            if _reopens(terminals[0])
            else terminals[0]
        )
        self.master, self.slave = os.openpty()
        os.set_blocking(self.master, False)
        self.terminal_name = os.ttyname(self.slave)
        self.fds = [self.slave if number in terminals else fd for number, fd in enumerate(self.fds)]
        self.fds.append(self.slave)
        self.saved = termios.tcgetattr(self.real)
        termios.tcsetattr(self.slave, termios.TCSANOW, self.saved)
        self._copy_size()
        self.keys = Pump(self.real, self.master)
        self.keys.admit = self._admit
        self.filter = ClipboardFilter()
        self.offer_until = 0.0
        self.is_interactive = terminals[:2] == [0, 1]
        self.mode = "foreground" if self.is_interactive and self._in_foreground() else "background"
        self.can_ask = 1 in terminals and self._in_foreground()
        self.mirrored = ("", b"")
        self.recent_output = b""

    def before_start(self) -> None:
        self.offer_until = time.monotonic() + _OFFER_SECONDS
        if self.mode == "foreground":
            self._take_keys()
            typed, self.typed = self.typed, b""
            self.keys.pending = self._admit(typed)

    def _admit(self, keys: bytes) -> bytes:
        """What is typed before an offered line is shown joins that line, so that no Enter runs it unseen."""
        keys = self.filter.admit(keys)
        if self.offer and not keys.startswith(b"\x1b"):  # An escape is the terminal answering the shell's question.
            self.typed += keys
            return b""
        return keys

    def awaited(self) -> dict[int, int]:
        awaited = super().awaited() | (self.keys.awaited() if self.owns_screen else {})
        awaited[self.master] = awaited.get(self.master, 0) | select.POLLIN
        return awaited

    def step(self, ready: dict[int, int]) -> None:
        super().step(ready)
        if self.owns_screen:
            if self.offer and time.monotonic() > self.offer_until:  # This shell takes no pastes.
                self.keys.pending, self.offer, self.typed = self.keys.pending + self.typed, "", b""
            self.keys.step(ready)
            self.hung_up = self.keys.done
        if self.master in ready:
            self._show_output()
        self.patience = _MIRROR_AFTER_MS if (ready or self.offer) and self.owns_screen else None
        if not ready:
            self._mirror()

    def on_signal(self, number: int, monitor: Channel) -> None:
        if number == signal.SIGWINCH:
            self._copy_size()
        else:
            super().on_signal(number, monitor)

    def on_stop(self, number: int, monitor: Channel) -> None:
        wants_keys = number in (signal.SIGTTIN, signal.SIGTTOU)
        if number == signal.SIGSTOP and not self.owns_screen:
            return
        if not (wants_keys and self._in_foreground()):
            self._release_keys()
            stop_self(number if wants_keys else signal.SIGTSTP)
        if (wants_keys or self.is_interactive) and self._in_foreground():
            self._take_keys()
        monitor.send(GiveTerminal(self.owns_screen))
        monitor.send(Signal(signal.SIGCONT))

    def lend(self, action: Callable[[int], object]) -> None:
        if not self._in_foreground():
            return
        had_keys = self.owns_screen
        self._release_keys()
        os.write(self.real, _PLAIN_TEXT)
        action(self.real)
        if had_keys:
            termios.tcflush(self.real, termios.TCIFLUSH)
            self._take_keys()
            # A change of size makes a full-screen program draw itself again.
            fcntl.ioctl(self.master, termios.TIOCSWINSZ, bytes(8))
            self._copy_size()

    def unread_input(self) -> bytes:
        return self.typed + self.filter.admit(_read_typing(self.real, _PAUSE_SECONDS))

    def finish(self, keeps_typing: bool) -> None:
        super().finish(keeps_typing)
        if keeps_typing:
            self.typed = _read_typing(self.slave, 0) + self.keys.pending + self.filter.admit(_read_typing(self.real, 0))
        self._release_keys()
        os.close(self.master)
        os.close(self.slave)

    def _in_foreground(self) -> bool:
        try:
            return os.tcgetpgrp(self.real) == os.getpgrp()
        except OSError:
            return True  # Not our controlling terminal, so no job control applies.

    def _copy_size(self) -> None:
        try:
            fcntl.ioctl(self.master, termios.TIOCSWINSZ, fcntl.ioctl(self.real, termios.TIOCGWINSZ, bytes(8)))
        except OSError:
            self.hung_up = True

    def _take_keys(self) -> None:
        if self.owns_screen:
            return
        self.saved = termios.tcgetattr(self.real)
        raw = termios.tcgetattr(self.real)
        raw[_IFLAG] &= ~(termios.ICRNL | termios.IGNCR | termios.INLCR | termios.ISTRIP | termios.IXON)
        raw[_LFLAG] &= ~(termios.ECHO | termios.ICANON | termios.IEXTEN | termios.ISIG)
        raw[_CC][termios.VMIN], raw[_CC][termios.VTIME] = 1, 0
        if self.is_interactive:  # The rest of a pipeline still needs its newlines translated.
            raw[_OFLAG] &= ~termios.OPOST
        termios.tcsetattr(self.real, termios.TCSADRAIN, raw)
        self._copy_size()
        self.owns_screen = True

    def _release_keys(self) -> None:
        for _ in range(64):  # A background job may go on printing for ever.
            if not self._show_output():
                break
        if self.owns_screen:
            self.owns_screen = False
            try:
                # Input is flushed: keys meant for the sandbox, and answers to its queries, are not for the host shell.
                termios.tcsetattr(self.real, termios.TCSAFLUSH, self.saved)
            except termios.error:
                pass

    def _show_output(self) -> bool:
        try:
            data = os.read(self.master, CHUNK)
        except OSError:
            return False
        if self.offer:
            self._offer_once_ready(data)
        try:
            while data:
                data = data[os.write(self.real, data) :]
        except OSError:
            self.hung_up = True
        return True

    def _offer_once_ready(self, output: bytes) -> None:
        """As a paste, the line waits in the line editor of any shell, and runs only on Enter."""
        self.recent_output = self.recent_output[-len(_PASTE_ENABLED) :] + output  # fish writes it in pieces.
        if _PASTE_ENABLED in self.recent_output:
            lines = b"\n".join([os.fsencode(self.offer), *filter(None, self.typed.splitlines())])
            self.keys.pending += b"\x1b[200~%b\x1b[201~" % lines.replace(b"\x1b", b"")
            self.offer, self.typed = "", b""

    def _mirror(self) -> None:
        """Take on the folder and name of the job inside: tmux and terminal tabs look at this process."""
        try:
            job = os.tcgetpgrp(self.master)
            current = os.readlink(f"/proc/{job}/cwd"), process.read_proc(job, "comm").strip()
            if current != self.mirrored:
                self.mirrored = current
                process.set_title(os.fsdecode(current[1]))
                if "TMUX" in os.environ:
                    os.write(self.real, b"\0")  # tmux looks at a window's name only after output.
                os.chdir(current[0])
        except OSError:
            pass


def _reopens(fd: int) -> bool:
    """A descriptor of our own is blocking and two-way, but after `su` the terminal is another user's."""
    return os.access(f"/proc/self/fd/{fd}", os.R_OK | os.W_OK)
