"""Putting the limits on a sandbox before anything runs in it, and saying when one is met."""

import os
import re
import resource
from contextlib import suppress

from autoiso.base import files
from autoiso.base.errors import Refusal, unsupported_policy
from autoiso.base.pane_messages import Join
from autoiso.bubblewrap import support
from autoiso.linux import helpers, inotify
from autoiso.plan import limits
from autoiso.policy.permissions import Limited
from autoiso.rules.keys import Key
from autoiso.services.limits import scope, usage
from autoiso.services.service import Service

# By the file that counts how often a limit was met, each has that count's name and what it means.
_EVENTS = {
    Key.MEMORY: ("memory.events", "oom_kill", "a program was ended"),
    Key.PROCESSES: ("pids.events", "max", "a program could not start"),
}
_FOR_A_PANE = 3  # These are its monitor, its shell and one command.


class Limits(Service):
    def start(self) -> None:
        info = self.context.instance.info()
        self.pid, self.folder = info.pid if info else 0, ""
        self.limits = limits.in_force(self.context.policy)
        self.counts = dict.fromkeys(_EVENTS, 0)
        available = scope.controllers()
        wanted = {key: most for key, most in self.limits.items() if key in available}
        self.starting = (
            helpers.start_thread("autoiso-keeper's scope", lambda: self._start_scope(wanted)) if wanted else None
        )

    def _start_scope(self, wanted: dict[Key, int]) -> None:
        name = self.context.instance.name.rpartition(".")[2]
        self.folder = scope.start(self.pid, name, wanted, has_swap=Key.MEMORY not in self.context.policy.limits)

    def finish_starting(self) -> None:
        if self.starting:
            self.starting.join()
        enforced = {key for key in self.limits if scope.enforces(self.folder, key)}
        if Key.PROCESSES not in enforced and self._set_rlimit():
            enforced.add(Key.PROCESSES)
        for key, limit in self.context.policy.limits.items():
            if key not in enforced:
                hint = "It needs a systemd user session; see `autoiso doctor`. Or remove it, and run `autoiso trust`."
                raise unsupported_policy(f"{limit.origin}: {key} cannot be enforced on this machine", hint)
        if self.folder:
            self.context.watch(self.folder, inotify.MODIFY, lambda _: self._say_what_was_met())

    def _set_rlimit(self) -> bool:
        """Root is exempt, and before Linux 5.14 the count is of all the user's processes."""
        if os.getuid() == 0 or support.version_in(os.uname().release) < (5, 14):
            return False
        with suppress(OSError):
            now = [each for each in resource.prlimit(self.pid, resource.RLIMIT_NPROC) if each != resource.RLIM_INFINITY]
            most = min([self.limits[Key.PROCESSES], *now])
            resource.prlimit(self.pid, resource.RLIMIT_NPROC, (most, most))
            return True
        return False

    def _named(self, key: Key) -> str:
        asked = self.context.policy.limits.get(key)
        origin = asked.origin if asked else "the default; set it under [limits]"
        return f'"{Limited(key, self.limits[key]).describe()}" ({origin})'

    def check_room(self) -> None:
        """Counting takes time, so only a limit that the person has set is checked."""
        limit = self.context.policy.limits.get(Key.PROCESSES)
        if limit and usage.of_sandbox(self.pid).processes + _FOR_A_PANE > limit.most:
            raise Refusal(f"the sandbox is at {self._named(Key.PROCESSES)}", "End a program there, or raise the limit.")

    def _newly_met(self) -> list[str]:
        found = []
        for key, (file, name, meaning) in _EVENTS.items() if self.folder else ():
            count = sum(map(int, re.findall(rf"(?m)^{name} (\d+)", files.read_text(f"{self.folder}/{file}"))))
            if count > self.counts[key]:
                self.counts[key] = count
                found.append(f"{meaning}, because of {self._named(key)}")
        return found

    def _say_what_was_met(self) -> None:
        for notice in self._newly_met():
            self.context.panes.say(notice)

    def on_leaving(self, pane: Join, status: int) -> list[str]:
        """An rlimit counts nothing, so a failure near it is all that shows."""
        if status and not self.folder and usage.of_sandbox(self.pid).processes > self.limits[Key.PROCESSES] * 0.8:
            return [f"the sandbox is at {self._named(Key.PROCESSES)}"]
        return self._newly_met()
