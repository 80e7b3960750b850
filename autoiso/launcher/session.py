"""One command's life in a sandbox, seen from the host. Whatever the monitor says may be a lie."""

import os
import select

from autoiso.base import errors
from autoiso.base.pane_messages import LEAVE_VARIABLE, Job
from autoiso.base.wire import Channel
from autoiso.launcher import tmux_pane as labels
from autoiso.launcher.join import Place
from autoiso.launcher.streams import Streams
from autoiso.launcher.tmux_pane import Pane
from autoiso.linux import process
from autoiso.linux.process import signal

_RELAYED = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGTSTP", "SIGWINCH", "SIGCHLD")
_STOPS = {str(getattr(signal, name)) for name in ("SIGSTOP", "SIGTSTP", "SIGTTIN", "SIGTTOU")}
_STATUSES = {str(status): status for status in range(256)}
_SHORT_MESSAGE = 1 << 14
_HUNG_UP, _KILLED = 129, 137


class Session:
    def __init__(self, place: Place, streams: Streams, pane: Pane | None, restartable: bool) -> None:
        self.keeper: Channel | None = place.keeper
        self.monitor = place.monitor
        self.location = place.location
        self.already_said = place.notices
        self.streams = streams
        self.pane = pane
        self.restartable = restartable
        self.label = ""
        self.stale = False
        self.may_leave = False
        self.destination: str | None = None  # where the shell may continue, once it has exited
        self.switch: tuple[str, str] | None = None  # the state that the person asked for, and the folder

    def run(self, job: Job) -> int:
        self.may_leave = LEAVE_VARIABLE in job.env
        numbers = [getattr(signal, name) for name in _RELAYED]
        signals = process.signal_pipe([n for n in numbers if signal.getsignal(n) != signal.SIG_IGN])
        self.streams.before_start()
        try:
            job.send(self.monitor, self.streams.fds)
            # A sandbox that stops in the middle of a message must not hold the terminal hostage.
            self.monitor.socket.settimeout(5)
            process.set_title("autoiso-pane")
            return self._relay(signals)
        finally:
            self.streams.finish()
            self.monitor.close()
            if self.pane and self.pane.leader != os.getpid():
                self._label(False)
                self.pane.wait()
            self._leave()

    def _relay(self, signals: int) -> int:
        while not self.streams.hung_up:
            self._label(self.streams.owns_screen and self.streams.is_interactive)
            awaited = self.streams.awaited() | {signals: select.POLLIN, self.monitor.fileno(): select.POLLIN}
            if self.keeper:
                awaited[self.keeper.fileno()] = select.POLLIN
            poll = select.poll()
            for fd, events in awaited.items():
                poll.register(fd, events)
            ready = dict(poll.poll(self.streams.patience))
            self.streams.step(ready)
            for number in os.read(signals, 64) if signals in ready else ():
                if number != signal.SIGCHLD:
                    self.streams.on_signal(number, self.monitor)
                elif self.pane:
                    self.pane.wait(os.WNOHANG)
            if self.keeper and self.keeper.fileno() in ready and not self._hear_keeper(self.keeper):
                break
            if self.monitor.fileno() in ready:
                match self.monitor.receive(_SHORT_MESSAGE):
                    case ["stopped", stop] if stop in _STOPS:
                        self._on_stop(int(stop))
                    case ["leave", folder] if self.may_leave:
                        self._consider_leaving(folder)
                    case ["exit", status] if status in _STATUSES:
                        return _STATUSES[status]
                    case _:
                        errors.say("the sandbox ended before the command did")
                        return _KILLED
        return _HUNG_UP

    def _hear_keeper(self, keeper: Channel) -> bool:
        """False if the pane must end."""
        match keeper.receive():
            case ["hang-up"]:
                self.destination = None
                return False
            case ["switch", mode, folder] if self.restartable:
                self.switch = mode, folder
                self._hang_up()
                return False
            case ["stale", is_stale]:
                self.stale = bool(is_stale)
            case ["say", text]:
                errors.say(text)
                if self.streams.owns_screen:
                    os.write(2, b"\r")
            case []:
                self.keeper = None  # The sandbox outlives its keeper, as closed as before.
        return True

    def _consider_leaving(self, folder: str) -> None:
        from autoiso.launcher import destination

        try:
            self.destination = destination.check(folder, self.location.project)
            self.monitor.send("answer", "")
        except (errors.Refusal, OSError) as error:
            self.monitor.send("answer", errors.as_refusal(error).cause)

    def _on_stop(self, number: int) -> None:
        if self.may_leave:  # The shell above is in the middle of a hook, and cannot take the terminal back.
            self.monitor.send("signal", str(signal.SIGCONT))
            return
        if self.pane and self.pane.leader != os.getpid():
            self._label(False)
            self.pane.wait()
        self.streams.on_stop(number, self.monitor)

    def _label(self, isolated: bool) -> None:
        label = (labels.STALE if self.stale else labels.ISOLATED) if isolated else ""
        if self.pane and label != self.label:
            from autoiso.launcher import bypass

            self.label = label
            self.pane.label(label or bypass.label(), self.location.anchor)

    def _hang_up(self) -> None:
        """Give the shell a moment to save its history."""
        self.monitor.send("signal", str(signal.SIGHUP))
        self.monitor.send("signal", str(signal.SIGCONT))
        self.monitor.socket.settimeout(1)
        self.monitor.receive(_SHORT_MESSAGE)

    def _leave(self) -> None:
        """Wait for the keeper's last look at the project: the host may run git next."""
        if self.keeper and self.keeper.send("leave"):
            while (message := self.keeper.receive()) and message[0] != "left":
                if message[0] == "say":
                    errors.say(message[1])
            for notice in message[1:]:
                if notice not in self.already_said:
                    errors.say(notice)
            self.keeper.close()
