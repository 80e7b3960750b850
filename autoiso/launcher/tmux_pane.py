"""The tmux pane that a launcher runs in, and the options that label it.

A sandbox controls its pane's path, title and command name, but cannot reach tmux's socket.
"""

import os

from autoiso.base.errors import printable
from autoiso.base.pane_messages import TmuxAddress
from autoiso.linux import process

ISOLATED, STALE, BYPASSED = "isolated", "stale", "bypassed"
PAUSED = "paused"  # The pane is bypassed until its next restart.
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
    def current(cls) -> "Pane | None":
        """The variables alone are not enough: a terminal started from a pane inherits them."""
        try:
            socket, server, _ = os.environ["TMUX"].rsplit(",", 2)
            leader = os.getsid(0)
            if int(process.stat_fields(leader)[process.PARENT]) == int(server):
                return cls(TmuxAddress(socket, _program_of(server), os.environ["TMUX_PANE"], leader))
        except (KeyError, ValueError, OSError):
            pass
        return None

    def argv(self, *commands: list[str]) -> list[str]:
        argv = [self.address.program, "-S", self.address.socket]
        for command in commands:
            # tmux reads a final semicolon as a separator.
            argv += [word[:-1] + "\\;" if word.endswith(";") else word for word in command] + [";"]
        return argv[:-1]

    def ask(self, template: str, target: str = "") -> str:
        from autoiso.project import programs

        argv = self.argv(["display-message", "-p", "-t", target or self.id, template])
        return os.fsdecode(programs.output(argv, {"LC_ALL": "C.UTF-8"}) or b"").removesuffix("\n")

    def run(self, *commands: list[str]) -> None:
        """Start tmux commands without waiting for them. They stay in order."""
        self.wait()
        quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in range(3)]
        argv = self.argv(*commands)
        try:
            self._running = os.posix_spawn(argv[0], argv, {}, file_actions=quiet, setsid=True)
        except OSError:
            pass  # The server is gone, and the pane with it.

    def wait(self) -> None:
        if self._running:
            process.wait_or_kill(self._running, _TMUX_SECONDS)
            self._running = 0

    def respawn(self, folder: str, argv: list[str], terminal: str = "") -> None:
        """Replace the pane's program, on a new terminal. What is on the screen goes to the scrollback."""
        try:
            screen = os.open(terminal, os.O_WRONLY | os.O_NOCTTY) if terminal else 1
            os.write(screen, b"\x1b[?1049l\x1b[H\x1b[2J")
        except OSError:
            pass
        self.ask("")  # tmux reads that output during this round trip.
        self.run(["respawn-pane", "-k", "-t", self.id, "-c", folder.replace("#", "##"), *argv])
        self.wait()

    def flash(self, text: str) -> None:
        """Show one line in the status line of whoever looks at this server."""
        self.run(["display-message", "-d", "6000", f"autoiso: {printable(text)}".replace("#", "##").replace("%", "%%")])
        self.wait()

    def label(self, state: str, anchor: str = "") -> None:
        # Options outlive a respawn, so formats trust them only while the pid is the pane's.
        options = {"state": state, "anchor": anchor, "pid": str(self.leader)}
        self.run(*(["set-option", "-p", "-t", self.id, f"@autoiso-{k}", v] for k, v in options.items()))
