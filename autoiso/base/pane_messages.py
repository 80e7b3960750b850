"""What a launcher and a monitor both know."""

from autoiso.base.wire import Channel
from autoiso.linux.process import Command

# How the command gets a terminal.
NO_TERMINAL, HANDED_OVER, FOREGROUND, BACKGROUND = "none", "handed-over", "foreground", "background"
# Set for a shell that may ask to continue somewhere else.
LEAVE_VARIABLE = "AUTOISO_MAY_LEAVE"


def door_path(monitor_pid: int) -> str:
    return f"/run/autoiso-pane.{monitor_pid}"


class Job:
    """What a launcher asks to have run."""

    def __init__(self, mode: str, folders: list[str], umask: int, command: Command, env: dict[str, str]):
        self.mode = mode
        self.folders = folders  # the first that can be entered is the working directory
        self.umask = umask
        self.command = command
        self.env = env

    def send(self, channel: Channel, fds: list[int]) -> None:
        channel.send(self.mode, str(self.umask), self.command.program, *self.folders, fds=fds)
        channel.send(*self.command.argv)
        channel.send(*(f"{name}={value}" for name, value in self.env.items()))

    @classmethod
    def receive(cls, channel: Channel) -> tuple["Job", list[int]]:
        (mode, umask, program, *folders), fds = channel.receive_with_fds()
        command = Command(program, channel.receive())
        env = dict(entry.split("=", 1) for entry in channel.receive())
        return cls(mode, folders, int(umask), command, env), fds
