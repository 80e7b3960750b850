"""`isolate` and `auto-isolate`."""

import os

from autoiso import errors, paths, resolve
from autoiso.errors import Refusal
from autoiso.launch import options
from autoiso.launch.pane import Pane
from autoiso.launch.process import Command, original_environment
from autoiso.launch.ticket import Flags, Request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from autoiso.launch.join import Starter


class Launch:
    """One command, and for a shell, each place that it goes on to."""

    def __init__(self, command: Command, start: "Starter", always: bool = False, flags: Flags | None = None) -> None:
        self.command = command
        self.start = start
        self.always = always  # isolated without a marker too
        self.flags = flags or []
        self.pane = Pane.current()
        self.offer = ""  # a line to put at the first prompt
        self.folder = ""  # to enter once inside, instead of the working directory
        self.announce = False

    def run(self) -> int | None:
        """The exit status, or None once the working directory is a place for the host."""
        while True:
            cwd = paths.working_dir()
            marked = resolve.marked_folders(cwd)
            if not marked and not self.always:
                if self.announce:
                    errors.say(f"{paths.shorten(cwd)} is not isolated")
                return None
            status, destination = self._run_isolated(Request(resolve.locate(cwd, marked), self.flags))
            if destination is None:
                return status
            from autoiso.launch import landing

            landing.go(destination, self.command, self.pane)
            self.offer, self.folder, self.announce = "", "", True

    def _run_isolated(self, request: Request) -> tuple[int, str | None]:
        from autoiso.launch import environment, join, session
        from autoiso.launch.monitor import LEAVE_VARIABLE, Job

        pane = self.pane
        streams = session.choose_streams(pane)
        streams.offer = self.offer
        tmux_socket = os.environ.get("TMUX", "").rsplit(",", 2)[0]
        introduction = [str(os.getpid()), streams.terminal_name, tmux_socket, *(pane.fields() if pane else [])]
        place = join.join(request, introduction, self.start)
        if self.announce:
            errors.say(f"isolated in {paths.shorten(place.location.project or place.location.cwd)}")
        for notice in place.notices:
            errors.say(notice)
        umask = os.umask(0)
        os.umask(umask)
        env = environment.inside(place.ticket, original_environment())
        if self.command.is_interactive_shell and not self.always and streams.is_interactive:
            env[LEAVE_VARIABLE] = "1"
        folders = [self.folder or place.location.cwd, place.location.cwd, paths.home()]
        running = session.Session(place.keeper, place.monitor, streams, pane, place.location.anchor)
        running.already_said = place.notices
        try:
            return running.run(Job(streams.mode, folders, umask, self.command, env)), running.destination
        except OSError as error:
            # Not offered a retry or a bypass: the sandbox may hold this terminal.
            errors.as_refusal(error).report()
            return errors.REFUSED, None


def launch(program: str, arguments: list[str], start: "Starter") -> int:
    flags, words = options.parse(program, arguments)
    command = Command.of(words)
    if paths.is_inside():
        if flags:
            raise Refusal("already isolated, and a sandbox cannot change its policy", "Run this on the host.")
        command.exec()
    _open_standard_streams()
    this = Launch(command, start, program == "isolate", flags)

    def prepare() -> None:
        if this.pane and "AUTOISO_SPLIT" in os.environ:
            from autoiso.launch import split

            if origin := split.origin_folder(this.pane, paths.working_dir()):
                this.folder = origin
                this.always = this.always or not resolve.marked_folders(paths.working_dir())

    return _run_or_offer_retry(this, prepare, is_shell=not words)


def resume(folder: str, command: Command, start: "Starter") -> int:
    """What a pane is respawned with, after its shell has changed folder."""
    from autoiso.launch import landing

    this = Launch(command, start)
    this.announce = True
    return _run_or_offer_retry(this, lambda: landing.arrive(folder), is_shell=True)


def _run_or_offer_retry(this: Launch, prepare: "Callable[[], None]", is_shell: bool) -> int:
    while True:
        try:
            prepare()
            status = this.run()
        except (Refusal, OSError) as error:
            from autoiso.launch import refused

            errors.as_refusal(error).report()
            step = refused.ask_next_step() if refused.would_close_terminal(this.pane, is_shell) else refused.QUIT
            if step == refused.BYPASS:
                Command.of([]).exec()  # A shell, and never the refused command.
            if step == refused.QUIT:
                return errors.REFUSED
        else:
            return this.command.exec() if status is None else status


def _open_standard_streams() -> None:
    """If one were closed, a socket to the keeper would take its number and be passed inside."""
    while (fd := os.open(os.devnull, os.O_RDWR)) < 3:
        os.set_inheritable(fd, True)
    os.close(fd)
