"""One command, and for a shell, each place and state that it goes on to."""

import os

from autoiso.base import errors, paths
from autoiso.launcher.tmux_pane import Pane
from autoiso.linux.process import Command, original_environment
from autoiso.project import resolve
from autoiso.state.tickets import Flags, Request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from autoiso.launcher.join import Starter
    from autoiso.launcher.session import Session

# As the folder says; isolated whatever it says; on the host; on the host until the next restart.
AUTO, ON, OFF, PAUSED = "auto", "on", "off", "paused"
PANE_VARIABLE = "AUTOISO_PANE"


class Launch:
    def __init__(self, command: Command, start: "Starter", mode: str = AUTO, flags: Flags | None = None) -> None:
        self.command = command
        self.start = start
        self.mode = mode
        self.flags = flags or []
        self.pane = Pane.current()
        self.offer = ""  # a line to put at the first prompt
        self.folder = ""  # to enter once inside, instead of the working directory
        self.announce = False

    def run(self) -> int | None:
        """The exit status, or None once the working directory is a place for the host."""
        while True:
            cwd = paths.working_dir()
            if self.mode in (OFF, PAUSED):
                from autoiso.launcher import bypass

                bypass.record("pane", self.mode == PAUSED)
                errors.say("this shell is NOT isolated; `autoiso on --pane` isolates it again")
                return None
            marked = resolve.marked_folders(cwd)
            location = resolve.locate(cwd, marked) if marked or self.mode == ON else None
            if location is None or (self.mode == AUTO and location.is_off):
                if location or self.announce:
                    errors.say(f"{paths.shorten(cwd)} is not isolated{'; see `autoiso on`' * bool(location)}")
                return None
            status, session = self._run_isolated(Request(location, self.flags))
            if session.destination is None and session.switch is None:
                return status
            self._go_on(session)

    def _go_on(self, session: "Session") -> None:
        from autoiso.launcher import destination

        location = session.location
        self.offer, self.folder, self.announce = "", "", True
        if session.switch is None:
            place = session.destination or "/"
        elif session.switch[0] in ("restart", "restart-isolated"):
            # Flags name paths from where they were given. The sandbox's folder is only entered, inside.
            place, self.folder = location.cwd if self.flags else location.anchor, session.switch[1]
            if session.switch[0] == "restart-isolated" and (location.is_off or not resolve.marked_folders(place)):
                self.mode = ON
        else:
            self.mode, place = session.switch[0], os.path.realpath(session.switch[1])
            if not (location.project and paths.is_within(place, location.project) and os.path.isdir(place)):
                place = location.anchor
        if self.pane and self.pane.leader == os.getpid():
            # The sandbox holds this terminal, so nothing else may use it.
            self.pane.respawn(place, resume_argv(self.mode, place, self.folder, self.command, self.flags))
            os._exit(0)
        destination.arrive(place)

    def _introduction(self, request: Request, restartable: bool, terminal: str) -> list[str]:
        """The keeper reads this as a `Member`."""
        command = os.path.basename(self.command.program)
        tmux_socket = os.environ.get("TMUX", "").rsplit(",", 2)[0]
        cwd = request.location.cwd if self.flags else request.location.anchor
        pane = self.pane.fields() if self.pane else [""] * 4
        flags = [word for flag in self.flags for word in flag]
        return [str(os.getpid()), command, "1" * restartable, terminal, tmux_socket, cwd, *pane, *flags]

    def _run_isolated(self, request: Request) -> tuple[int, "Session"]:
        from autoiso.launcher import join
        from autoiso.launcher.streams import choose

        pane, streams = self.pane, choose(self.pane)
        streams.offer = self.offer
        is_shell = self.command.is_interactive_shell and streams.is_interactive
        restartable = is_shell or bool(pane and pane.leader == os.getpid())
        place = join.join(request, self._introduction(request, restartable, streams.terminal_name), self.start)
        from autoiso.base.pane_messages import LEAVE_VARIABLE, Job
        from autoiso.launcher import environment, session

        if self.announce:
            errors.say(f"isolated in {paths.shorten(place.location.project or place.location.cwd)}")
        for notice in place.notices:
            errors.say(notice)
        umask = os.umask(0)
        os.umask(umask)
        env = environment.inside(place.ticket, original_environment()) | {PANE_VARIABLE: str(os.getpid())}
        if is_shell and self.mode == AUTO:
            env[LEAVE_VARIABLE] = "1"
        folders = [self.folder or place.location.cwd, place.location.cwd, paths.home()]
        running = session.Session(place, streams, pane, restartable)
        try:
            return running.run(Job(streams.mode, folders, umask, self.command, env)), running
        except OSError as error:
            # Not offered a retry or a bypass: the sandbox may hold this terminal.
            errors.as_refusal(error).report()
            running.destination = running.switch = None
            return errors.REFUSED, running


def resume_argv(mode: str, place: str, folder: str, command: Command, flags: Flags) -> list[str]:
    """What a tmux pane is respawned with."""
    from autoiso.project import programs

    options = [f"--{option}={value}" for option, value in flags]
    return [programs.own("autoiso"), "resume", mode, place, folder, *options, "--", command.program, *command.argv]
