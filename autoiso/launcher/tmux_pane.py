"""The tmux pane that a launcher runs in, and the options that label it.

A sandbox controls its pane's path, title and command name, but cannot reach tmux's socket.
"""

import os
lazy from collections.abc import Callable

from autoiso.base.errors import printable
from autoiso.base.pane_messages import TmuxAddress
from autoiso.linux import process
lazy from autoiso.project import programs

ISOLATED, STALE, BYPASSED = "isolated", "stale", "bypassed"
PAUSED = "paused"  # The pane is bypassed until its next restart.
# The plugin's alias for the whole name gives each popup the title of one that is not isolated.
POPUP = "display-pop"
_TMUX_SECONDS = 5


def _program_of(server: str) -> str:
    """The server's own program is the one tmux that PATH has no say in."""
    link = f"/proc/{server}/exe"
    path = os.readlink(link)
    return link if path.endswith(" (deleted)") else path


class Pane:
    def __init__(self, address: TmuxAddress) -> None:
        self.address = address
        self.id = address.id
        self.leader = address.leader
        self._running = 0  # This is the pid of the tmux client that `run` started last.

    @classmethod
    def current(cls) -> Pane | None:
        """The variables alone are not enough: a terminal started from a pane inherits them."""
        try:
            socket, server, _ = os.environ["TMUX"].rsplit(",", 2)
            leader = os.getsid(0)
            if int(process.stat_fields(leader)[process.PARENT]) == int(server):
                return cls(TmuxAddress(socket, _program_of(server), os.environ["TMUX_PANE"], leader))
        except KeyError, ValueError, OSError:
            pass
        return None

    def argv(self, *commands: list[str]) -> list[str]:
        argv = [self.address.program, "-S", self.address.socket]
        for command in commands:
            # tmux reads a final semicolon as a separator.
            argv += [word[:-1] + "\\;" if word.endswith(";") else word for word in command] + [";"]
        return argv[:-1]

    def ask(self, template: str, target: str = "") -> str:
        argv = self.argv(["display-message", "-p", "-t", target or self.id, template])
        return os.fsdecode(programs.output(argv, {"LC_ALL": "C.UTF-8"}) or b"").removesuffix("\n")

    def run(self, *commands: list[str], stdin: int | None = None) -> None:
        """Start tmux commands without waiting for them. They stay in order."""
        self.wait()
        quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in range(3)]
        given = [] if stdin is None else [(os.POSIX_SPAWN_DUP2, stdin, 0)]
        argv = self.argv(*commands)
        try:
            # A terminal that closes hangs up only on its foreground group.
            self._running = os.posix_spawn(argv[0], argv, {}, file_actions=[*quiet, *given], setpgroup=0)
        except OSError:
            pass  # The server is gone, and the pane with it.

    def wait(self) -> None:
        if self._running:
            process.wait_or_kill(self._running, _TMUX_SECONDS)
            self._running = 0

    def respawn(
        self,
        folder: str,
        argv: list[str],
        terminal: str = "",
        variables: dict[str, str] | None = None,
        take_typing: Callable[[], bytes] = bytes,
    ) -> None:
        """Replace the pane's program, on a new terminal. What is on the screen goes to the scrollback."""
        try:
            screen = os.open(terminal, os.O_WRONLY | os.O_NOCTTY) if terminal else 1
            os.write(screen, b"\x1b[?1049l\x1b[H\x1b[2J")
        except OSError:
            pass
        self.ask("")  # tmux reads that output during this round trip.
        settings = [*("-e", f"{name}={value}") for name, value in (variables or {}).items() if value]
        respawn = ["respawn-pane", "-k", "-t", self.id, "-c", folder.replace("#", "##"), *settings, *argv]
        # tmux waits for the end of this pipe, so the old terminal is read at the last moment, and keys stay in order.
        buffer, (read_end, write_end) = f"autoiso-{os.getpid()}", os.pipe()
        paste = ["paste-buffer", "-d", "-r", "-b", buffer, "-t", self.id]
        self.run(["load-buffer", "-b", buffer, "-"], respawn, paste, stdin=read_end)
        os.write(write_end, take_typing())
        os.close(write_end)
        self.wait()

    def flash(self, text: str) -> None:
        """Show one line in the status line of whoever looks at this server."""
        self.run(["display-message", "-d", "6000", f"autoiso: {printable(text)}".replace("#", "##").replace("%", "%%")])
        self.wait()

    def label(self, state: str, anchor: str = "", name: str = "", is_direct: bool = False) -> None:
        # Options outlive a respawn, so formats trust them only while the pid is the pane's.
        shown = printable(name)[:40].replace("#", "_").replace("%", "_")
        options = {"state": state, "anchor": anchor, "name": shown, "direct": "1" * is_direct, "pid": str(self.leader)}
        # Only the first label of a launcher counts the lines that were there before it.
        is_first = f"#{{!=:#{{@autoiso-pid}},{self.leader}}}"
        count = f"#{{?{is_first},#{{history_size}},#{{@autoiso-earlier-lines}}}}"
        earlier = ["set-option", "-pF", "-t", self.id, "@autoiso-earlier-lines", count]
        self.run(earlier, *(["set-option", "-p", "-t", self.id, f"@autoiso-{k}", v] for k, v in options.items()))
