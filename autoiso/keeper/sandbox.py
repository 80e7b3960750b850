"""Starting bubblewrap, and checking what it built before anything runs in it."""

import json
import os
import signal
from contextlib import suppress

from autoiso.base import crashes, paths
from autoiso.base.errors import Refusal, unsupported_platform
from autoiso.base.session_messages import Crashed, EndJobs, SpawnerReady
from autoiso.base.wire import Channel
from autoiso.bubblewrap import arguments, support, system
from autoiso.bubblewrap.view import Kind, Mount
from autoiso.inside.spawner import GRACE_SECONDS
from autoiso.keeper.layers import Layers
from autoiso.linux import helpers, landlock, mounts, namespaces, process, seccomp
from autoiso.linux.process import wait_for_any, wait_readable
from autoiso.project import programs

_START_TIMEOUT_SECONDS = 30
_ENDED_FIRST = "300"  # When the machine runs out of memory, the kernel then chooses a program of the sandbox.
_SPAWNER = """
import sys
sys.path.insert(0, sys.argv[1])
from autoiso import fast_imports
fast_imports.install()
from autoiso.inside import spawner
spawner.main(int(sys.argv[2]))
"""


class Sandbox:
    def __init__(self, planned: list[Mount], own_network: bool, layers: Layers) -> None:
        """Returns at once; `wait_until_mounted` and `wait_until_ready` come next."""
        self.planned = planned
        self.layers = layers
        self.own_network = own_network
        program = support.bubblewrap()
        self.spawner, spawner_end = Channel.pair()
        self._complaints, self._info, options = (process.memory_file(n) for n in ("stderr", "info", "options"))
        os.pwrite(options, os.fsencode("\0".join([*arguments.for_mounts(planned, own_network), ""])), 0)
        syscall_filter = seccomp.compile_filter()
        # bubblewrap reads this once the mounts are made, and closes it.
        go_ahead, self._mounting = os.pipe()
        os.write(self._mounting, b".")
        passed = {"--args": options, "--seccomp": syscall_filter, "--info-fd": self._info, "--block-fd": go_ahead}
        code = paths.real(os.path.dirname(paths.PACKAGE))
        argv = ["bwrap", *(word for option, fd in passed.items() for word in (option, str(fd)))]
        argv += ["--", system.interpreter(), programs.PYTHON_OPTIONS, "-c", _SPAWNER, code, str(spawner_end.fileno())]
        kept = [*passed.values(), spawner_end.fileno()]
        self.bubblewrap_pid = helpers.start("bubblewrap", lambda: self._exec(program, argv, kept))
        spawner_end.close()
        for fd in (options, syscall_filter, go_ahead):
            os.close(fd)

    def _exec(self, program: str, argv: list[str], fds: list[int]) -> int:
        try:
            os.dup2(self._complaints, 2)
            os.setpgid(0, 0)
            with suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
                file.write(_ENDED_FIRST)
            self.layers.enter()
            for fd in fds:
                os.set_inheritable(fd, True)
            if support.scopes_abstract_sockets():
                landlock.scope_abstract_sockets()
            os.execve(program, argv, {})  # Its own environment would stay readable inside.
        except OSError as error:
            os.write(2, f"{program}: {error.strerror}".encode())
            return 1

    def wait_until_mounted(self) -> None:
        """From here on the guard can work, while the spawner's Python starts."""
        exited = process.open_pidfd(self.bubblewrap_pid)
        is_mounted = self._mounting in wait_for_any([self._mounting, exited], _START_TIMEOUT_SECONDS)
        os.close(self._mounting)
        os.close(exited)
        if not is_mounted:
            raise self._give_up()
        try:
            self._open_handles()
            self._check_mounts()
        except Refusal, OSError:
            self._expect_spawner()  # If bubblewrap failed, its reason is the better one.
            raise

    def wait_until_ready(self) -> None:
        self._expect_spawner()
        os.close(self._complaints)
        os.close(self._info)
        status = process.read_proc(self.pid, "status")
        if b"\nSeccomp:\t2" not in status or b"\nCapEff:\t0000000000000000" not in status:
            raise _not_isolated("left privileges in place")

    def _expect_spawner(self) -> None:
        message = self.spawner.receive(SpawnerReady, Crashed, seconds=_START_TIMEOUT_SECONDS)
        if isinstance(message, Crashed):
            crashes.record("autoiso-spawner", message.traceback)
        if not isinstance(message, SpawnerReady):
            raise self._give_up()

    def _give_up(self) -> Refusal:
        os.kill(self.bubblewrap_pid, signal.SIGKILL)
        # If bubblewrap dies just after forking, its child waits for it for ever.
        with suppress(ProcessLookupError):
            os.killpg(self.bubblewrap_pid, signal.SIGKILL)
        return support.diagnose(os.pread(self._complaints, 1 << 16, 0).decode(errors="replace"))

    def _open_handles(self) -> None:
        try:
            self.pid = int(json.loads(os.pread(self._info, 1 << 16, 0))["child-pid"])
        except ValueError, KeyError:
            raise _not_isolated("reported no sandbox") from None
        self.pidfd = process.open_pidfd(self.pid)
        self.root = os.open(f"/proc/{self.pid}/root", os.O_PATH)
        self.namespaces = {kind: namespaces.open_of(self.pid, kind) for kind in ("mnt", "net", "pid", "user")}

    def _check_mounts(self) -> None:
        for kind, fd in self.namespaces.items():
            if namespaces.is_ours(fd, kind) and (kind != "net" or self.own_network):
                raise _not_isolated(f"made no {kind} namespace")
        # A running sandbox could have swapped a folder for a link since the plan was checked.
        for mount in self.planned:
            if mount.kind != Kind.LINK:
                fd = mounts.open_beneath(self.root, mount.path)
                found = os.fstat(fd)
                os.close(fd)
                if mount.status and not os.path.samestat(found, mount.status):
                    raise Refusal(f"{mount.path} changed during the launch", "Try again.")

    def has_processes(self) -> bool:
        """The spawner does not count."""
        return sum(name.isdigit() for name in os.listdir(f"/proc/self/fd/{self.root}/proc")) > 1

    def end_jobs(self) -> bool:
        """Returns whether nothing is left but the spawner."""
        self.spawner.send(EndJobs())
        return self.spawner.receive(SpawnerReady, seconds=2 * GRACE_SECONDS) is not None

    def has_current_mounts(self) -> bool:
        """A folder that the host has replaced would still show as it was."""
        try:
            bound = all(os.path.samestat(os.lstat(m.source), m.status) for m in self.planned if m.status)
            return bound and self.layers.has_current_tops()
        except OSError:
            return False

    def end(self) -> None:
        """The spawner hangs up on what still runs. A hostile one is killed, and everything with it."""
        self.spawner.close()
        self.layers.release()
        if not wait_readable(self.pidfd, GRACE_SECONDS + 1):
            self.kill()

    def kill(self) -> None:
        process.kill(self.pidfd, _START_TIMEOUT_SECONDS)


def _not_isolated(what: str) -> Refusal:
    return unsupported_platform(f"{support.bubblewrap()} {what}", "Reinstall your distribution's bubblewrap.")
