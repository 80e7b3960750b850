"""One command, and for a shell, each place and state that it goes on to."""

import os

from autoiso.base import errors, paths
from autoiso.base.pane_messages import (
    CAME_FROM_VARIABLE,
    HOLDS_PROJECTS_VARIABLE,
    LEAVE_VARIABLE,
    PANE_VARIABLE,
    Flags,
    Join,
    PaneMode,
)
from autoiso.launcher.tmux_pane import Pane
from autoiso.linux.command import Command
from autoiso.linux.process import original_environment
from autoiso.project import resolve
lazy from autoiso.base.session_messages import Job
lazy from autoiso.launcher import bypass, destination, environment, join, session, terminal
lazy from autoiso.launcher.join import Starter
lazy from autoiso.launcher.orders import Order
lazy from autoiso.launcher.session import Session
lazy from autoiso.launcher.streams import Streams
lazy from autoiso.project import programs

OFFER_VARIABLE = "AUTOISO_OFFER"
# The plugin sets this while tmux answers no program's question for the clipboard.
_DIRECT_VARIABLE = "AUTOISO_DIRECT"


class Launch:
    def __init__(self, command: Command, start: Starter, mode: PaneMode = "auto", flags: Flags | None = None) -> None:
        self.command = command
        self.start = start
        self.mode = mode
        self.flags = flags or []
        self.pane = Pane.current()
        self.offer = ""  # This line is put at the first prompt.
        self.folder = ""  # It is entered once inside, instead of the working directory.
        self.came_from = ""  # This is where `cd -` leads.
        self.announce = False
        self.typed = b""  # The person typed this ahead, in the last place.
        self.is_fresh = False
        self.order: Order | None = None
        self.order_file = ""

    def run(self) -> int | None:
        """The exit status, or None once the working directory is a place for the host."""
        while True:
            cwd = paths.working_dir()
            if self.mode in ("off", "paused"):
                bypass.record("pane", self.mode == "paused")
                errors.say("this shell is NOT isolated; `autoiso on --pane` isolates it again")
                return None
            marked = resolve.marked_folders(cwd)
            location = resolve.locate(cwd, marked) if marked or self.mode == "on" else None
            if location is None or (self.mode == "auto" and location.is_off):
                if location:
                    errors.say(f"{paths.shorten(cwd)} is not isolated; see `autoiso on`")
                elif self.announce:
                    errors.say(f"{paths.shorten(cwd)} is not isolated")
                self._hand_typing_to_host()
                return None
            status, session = self._run_isolated(location)
            if session.destination is None and session.switch is None:
                return status
            self._go_on(session)

    def _hand_typing_to_host(self) -> None:
        """The sandbox reported the rest of the line, so that never comes to a prompt on the host."""
        typed = os.fsdecode(self.typed)
        if self.pane and typed and not self.offer:
            self.pane.run(["send-keys", "-l", "-t", self.pane.id, "--", typed])
            self.pane.wait()
        elif unsent := "; ".join(filter(None, [self.offer, *typed.splitlines()])):
            errors.say(f"not run on the host: {unsent}")

    def _go_on(self, session: Session) -> None:
        location, on_host = session.location, session.on_host
        self.offer, self.folder, self.announce = session.rest_of_line, "", True
        self.order, self.is_fresh = None, False
        switch = session.switch
        self.came_from = "" if switch else session.came_from
        if switch is None:
            place = session.destination or "/"
            self.mode = "auto"
        elif switch.change == "restart" or switch.change == "restart-isolated":
            # Flags name paths from where they were given. The sandbox's folder is only entered, inside.
            place = on_host(location.cwd if self.flags else location.anchor)
            self.folder = on_host(switch.folder)
            if switch.change == "restart-isolated" and (location.is_off or not resolve.marked_folders(place)):
                self.mode = "on"
        else:
            self.mode, place = switch.change, session.within_project(switch.folder)
        if self.pane and self.pane.leader == os.getpid():
            # The sandbox holds this terminal, so nothing else may use it.
            argv = resume_argv(self.mode, place, self.folder, self.command, self.flags)
            variables = {OFFER_VARIABLE: self.offer, CAME_FROM_VARIABLE: self.came_from}
            self.pane.respawn(place, argv, variables=variables, take_typing=session.take_typing)
            os._exit(0)
        self.typed = session.take_typing()
        destination.arrive(place)

    def _introduce(self, location: resolve.Location, is_shell: bool, restartable: bool, streams: Streams) -> Join:
        return Join(
            pid=os.getpid(),
            command=os.path.basename(self.command.program),
            line=" ".join(self.command.argv)[:300],
            is_shell=is_shell,
            can_ask=streams.can_ask and not self.pane,
            restartable=restartable,
            is_fresh=self.is_fresh,
            terminal=streams.terminal_name,
            tmux_socket=os.environ.get("TMUX", "").rsplit(",", 2)[0],
            tmux=self.pane.address if self.pane else None,
            started_in=location.cwd,
            cwd=location.cwd if self.flags else location.anchor,
            flags=self.flags,
            environment=original_environment(),
        )

    def _run_isolated(self, location: resolve.Location) -> tuple[int, Session]:
        pane, streams = self.pane, _choose_streams(self.pane, bool(self.offer))
        streams.offer, streams.typed = self.offer, self.typed
        is_shell = self.command.is_interactive_shell and streams.is_interactive
        restartable = is_shell or bool(pane and pane.leader == os.getpid())
        introduction = self._introduce(location, is_shell, restartable, streams)
        if self.order:
            place = join.join_by_ticket(location, self.order.ticket_file, introduction)
            os.unlink(self.order_file)
        else:
            place = join.join(join.LaunchRequest(location, self.flags), introduction, self.start)
        if self.announce:
            errors.say(f"isolated in {paths.shorten(place.location.project or place.location.cwd)}")
            destination.tell_zoxide(place.location.anchor)
        for notice in place.notices:
            errors.say(notice)
        umask = os.umask(0)
        os.umask(umask)
        env = environment.inside(place.ticket, introduction.environment, place.service_variables)
        env[PANE_VARIABLE] = str(os.getpid())
        if is_shell and (self.mode == "auto" or (self.order and location.marked and not self.flags)):
            env[LEAVE_VARIABLE] = "1"
            if not os.path.lexists(f"{place.location.project}/.git"):
                env[HOLDS_PROJECTS_VARIABLE] = "1"
        if self.order:
            env |= self.order.variables
        folders = [self.folder or place.location.cwd, place.location.cwd]
        # Elsewhere a command would do its work on the files of another folder, unannounced.
        if is_shell or not place.location.project:
            folders.append(paths.home())
        running = session.Session(place.location, place.keeper, place.monitor, streams, pane, restartable)
        running.came_from = self.came_from
        try:
            job = Job(streams.mode, folders, umask, self.command.program, self.command.argv, env)
            return running.run(job, place.notices), running
        except OSError as error:
            # No retry or bypass is offered: the sandbox may hold this terminal.
            errors.as_refusal(error).report()
            running.destination = running.switch = None
            return errors.REFUSED, running


def _choose_streams(pane: Pane | None, has_offer: bool) -> Streams:
    terminals = [fd for fd in range(3) if os.isatty(fd)]
    if not terminals:
        return Streams()
    if (
        pane
        and pane.leader == os.getpid()
        and len(terminals) == 3
        and os.environ.get(_DIRECT_VARIABLE)
        and not has_offer
    ):
        return terminal.HandedOver()
    return terminal.PrivatePty(terminals)


def resume_argv(mode: PaneMode, place: str, folder: str, command: Command, flags: Flags) -> list[str]:
    """What a tmux pane is respawned with."""
    options = [f"--{option}={value}" for option, value in flags]
    return [programs.own("autoiso"), "resume", mode, place, folder, *options, "--", command.program, *command.argv]
