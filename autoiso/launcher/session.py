"""One command's life in a sandbox, seen from the host. Whatever the monitor says may be a lie."""

import os
import select
lazy import re

from autoiso.base import errors, paths
from autoiso.base.pane_messages import LEAVE_VARIABLE, Done, Leave
from autoiso.base.session_messages import (
    Ask,
    Crashed,
    Exited,
    HangUp,
    Job,
    LeaveVerdict,
    Moved,
    Notice,
    Signal,
    Staleness,
    Stopped,
    Switch,
    TypedInto,
    WantsToLeave,
)
from autoiso.base.wire import Channel, FromHost
from autoiso.launcher import tmux_pane as labels
from autoiso.launcher.keeper_client import GUARDED_SECONDS, KeeperClient
from autoiso.launcher.streams import Streams
from autoiso.launcher.tmux_pane import Pane
from autoiso.linux import process
from autoiso.linux.process import signal
from autoiso.project.resolve import Location
lazy from autoiso.base import crashes
lazy from autoiso.base.moves import Move
lazy from autoiso.launcher import asking, bypass, destination

_RELAYED = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGTSTP", "SIGWINCH", "SIGCHLD")
_STOPS = (signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
_HUNG_UP, _KILLED = 129, 137
_SAVE_HISTORY_SECONDS = 1


class Session:
    def __init__(
        self,
        location: Location,
        keeper: KeeperClient,
        monitor: Channel,
        streams: Streams,
        pane: Pane | None,
        restartable: bool,
    ) -> None:
        self.location = location
        self.keeper: KeeperClient | None = keeper
        self.monitor = monitor
        self.streams = streams
        self.pane = pane
        self.restartable = restartable
        self.label = ""
        self.stale = False
        self.may_leave = False
        self.destination: str | None = None  # The shell may continue there, once it has exited.
        self.switch: Switch | None = None
        self.came_from = ""  # The sandbox is not told of this place. After a `cd` out, it is the one that was left.
        self.rest_of_line = ""
        self.is_typed_into = False
        self.move: Move | None = None

    def on_host(self, path: str) -> str:
        """Where a folder is now. The sandbox goes on calling it by the path that it had at the start."""
        return self.move(path) if self.move else path

    def within_project(self, folder: str) -> str:
        """The real path of a folder that the sandbox names, or the anchor unless that is one of the project's."""
        real = paths.real(self.on_host(folder)) if folder.startswith("/") and "\0" not in folder else ""
        project = self.on_host(self.location.project)
        is_own = project and paths.is_within(real, project) and os.path.isdir(real)
        return real if is_own else self.on_host(self.location.anchor)

    def run(self, job: Job, already_said: list[str]) -> int:
        self.may_leave = LEAVE_VARIABLE in job.env
        numbers = [getattr(signal, name) for name in _RELAYED]
        signals = process.signal_pipe([n for n in numbers if signal.getsignal(n) != signal.SIG_IGN])
        self.streams.before_start()
        status = -1
        try:
            self.monitor.send(job, self.streams.fds)
            process.set_title("autoiso-pane")
            status = self._relay(signals)
            return status
        finally:
            self.streams.finish(keeps_typing=self.destination is not None)
            self.monitor.close()
            if self.pane and self.pane.leader != os.getpid():
                self._label(False)
                self.pane.wait()
            self._leave(status, already_said)

    def take_typing(self) -> bytes:
        """What the person typed ahead of a `cd`. A terminal's answer to the sandbox starts with an escape."""
        if self.destination is None or self.switch:
            return b""
        typed = self.streams.unread_input()
        return b"" if self.is_typed_into else re.split(rb"[\0-\x08\x0b\x0c\x0e-\x1f]|\xc2[\x80-\x9f]", typed)[0]

    def _relay(self, signals: int) -> int:
        while not self.streams.hung_up:
            self._label(self.streams.owns_screen and self.streams.is_interactive)
            awaited = self.streams.awaited() | {signals: select.POLLIN, self.monitor.fileno(): select.POLLIN}
            if self.keeper:
                awaited[self.keeper.channel.fileno()] = select.POLLIN
            poll = select.poll()
            for fd, events in awaited.items():
                poll.register(fd, events)
            ready = dict(poll.poll(self.streams.patience))
            self.streams.step(ready)
            for number in os.read(signals, 64) if signals in ready else ():
                if number != signal.SIGCHLD:
                    self.streams.on_signal(number, self.monitor)
                elif self.pane:
                    self.pane.wait()
            if self.keeper and self.keeper.channel.fileno() in ready and not self._hear_keeper(self.keeper.channel):
                break
            if self.monitor.fileno() in ready and (status := self._hear_monitor()) is not None:
                return status
        return _HUNG_UP

    def _hear_monitor(self) -> int | None:
        """Returns the exit status once the command has ended."""
        match self.monitor.receive(Stopped, WantsToLeave, Exited, Crashed):
            case Stopped(number) if number in _STOPS:
                self._on_stop(number)
            case WantsToLeave() as wish if self.may_leave:
                self.monitor.send(self._consider_leaving(wish))
            case Exited(status) if 0 <= status < 256:
                return status
            case Crashed(traceback):
                crashes.record(f"autoiso-monitor{crashes.REPORTED_INSIDE}", traceback)
                errors.say("this pane's monitor crashed; see `autoiso log`")
                return _KILLED
            case _:
                errors.say("the sandbox ended before the command did")
                return _KILLED
        return None

    def _hear_keeper(self, keeper: Channel) -> bool:
        """Returns False if the pane must end."""
        message = keeper.receive(HangUp, Switch, Staleness, Moved, Notice, Ask, TypedInto)
        if isinstance(message, Ask) and message.question_id:
            return all(map(self._obey, asking.ask(self.streams, keeper, message.question_id)))
        return self._obey(message)

    def _obey(self, message: FromHost | None) -> bool:
        match message:
            case HangUp():
                self.destination = None
                return False
            case Switch() as switch if self.restartable:
                self.switch = switch
                self._hang_up()
                return False
            case TypedInto():
                self.is_typed_into = True
            case Staleness(is_stale):
                self.stale = is_stale
            case Moved(folders):
                self.move = Move(folders)
                self.label = ""  # It is set again, so that a split finds the project.
            case Notice(text):
                errors.say(text)
                if self.streams.owns_screen:
                    os.write(2, b"\r")
            case None:
                self.is_typed_into = True  # Its word of that may have been lost.
                self.keeper = None  # The sandbox outlives its keeper, as closed as before.
        return True

    def _consider_leaving(self, wish: WantsToLeave) -> LeaveVerdict:
        folder = self.came_from if wish.folder == "-" else wish.folder
        if not folder:
            return LeaveVerdict("", is_same_sandbox=True)
        try:
            folder = destination.known_to_zoxide(wish.keywords) if wish.keywords else folder
            if not wish.keywords and destination.has_same_sandbox(folder, self.location):
                return LeaveVerdict("", is_same_sandbox=True)
            if wish.reason_to_stay:
                return LeaveVerdict(wish.reason_to_stay)
            self.destination = destination.check(self.on_host(folder), self.on_host(self.location.project))
        except (errors.Refusal, OSError) as error:
            cause = errors.as_refusal(error).cause
            if wish.folder == "-":
                return LeaveVerdict("the folder that you came from cannot be entered any more")
            return LeaveVerdict("zoxide knows no such folder to go to" if wish.keywords else cause)
        self.came_from = self.within_project(wish.origin)
        self.rest_of_line = wish.rest_of_line if wish.rest_of_line.isprintable() else ""
        return LeaveVerdict("")

    def _on_stop(self, number: int) -> None:
        if self.may_leave:  # The shell above is in the middle of a hook, and cannot take the terminal back.
            self.monitor.send(Signal(signal.SIGCONT))
            return
        if self.pane and self.pane.leader != os.getpid():
            self._label(False)
            self.pane.wait()
        self.streams.on_stop(number, self.monitor)

    def _label(self, isolated: bool) -> None:
        label = ""
        if isolated:
            label = labels.STALE if self.stale else labels.ISOLATED
        if self.pane and label != self.label:
            self.label = label
            anchor, name = self.on_host(self.location.anchor), self.location.name
            if self.move and self.location.project:
                name = Location(anchor, [], self.on_host(self.location.project)).name
            self.pane.label(label or bypass.label(), anchor, name, self.streams.mode == "handed-over")

    def _hang_up(self) -> None:
        """Give the shell a moment to save its history."""
        self.monitor.send(Signal(signal.SIGHUP))
        self.monitor.send(Signal(signal.SIGCONT))
        self.monitor.receive(Exited, seconds=_SAVE_HISTORY_SECONDS)

    def _leave(self, status: int, already_said: list[str]) -> None:
        """Waits for the keeper's last look at the project, since the host may run git next."""
        if not self.keeper or not self.keeper.channel.send(Leave(status)):
            self.is_typed_into = True
            return
        try:
            kinds = (Done, Notice, HangUp, Switch, Staleness, Moved, Ask, TypedInto)
            while message := self.keeper.reply(*kinds, seconds=GUARDED_SECONDS):
                self.is_typed_into |= isinstance(message, TypedInto)
                if isinstance(message, Notice):
                    errors.say(message.text)
                elif isinstance(message, Done):
                    for notice in message.notices:
                        if notice not in already_said:
                            errors.say(notice)
                    self.keeper.close()
                    return
        except errors.Refusal as refusal:
            refusal.report()
        self.is_typed_into = True
        self.keeper.close()
