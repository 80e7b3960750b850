"""PID 1 of a sandbox. It forks every pane, so that each inherits bubblewrap's restrictions."""

import gc
import os

from autoiso.base.session_messages import Crashed, EndJobs, ForkMonitor, SpawnerReady
from autoiso.base.wire import UNTIL_CLOSED, Channel
from autoiso.inside import monitor
from autoiso.linux import helpers, libc
from autoiso.linux.process import signal

GRACE_SECONDS = 2
_MAX_TRACEBACK = 1 << 13


def main(keeper_fd: int) -> None:
    if os.getpid() != 1:  # Anywhere else, its last act would signal every process of the user.
        raise SystemExit("bwrap made no pid namespace")
    keeper = Channel.adopt(keeper_fd)
    helpers.run("autoiso-spawner", lambda: _serve(keeper), keep=[keeper_fd], report=_reporter(keeper))


def _reporter(host: Channel) -> helpers.Reporter:
    return lambda _, traceback: host.send(Crashed(traceback[-_MAX_TRACEBACK:]))


def _fork_monitor(keeper: Channel, launcher: Channel) -> None:
    def be_monitor() -> None:
        keeper.close()
        monitor.run_pane(launcher)

    try:
        helpers.start("autoiso-monitor", be_monitor, report=_reporter(launcher))
    except OSError:
        pass  # No process is to be had. The launcher sees its channel close, and reports it.
    launcher.close()


def _serve(keeper: Channel) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # PID 1 gets only the signals that it handles.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps panes and orphans.
    all_closed, held_by_panes = os.pipe()
    gc.disable()  # Nothing here makes cycles, and a collection would copy every shared page.
    libc.forbid_tracing()  # A program that took this process over could go on running in a resting sandbox.
    keeper.send(SpawnerReady())
    while True:
        message, fds = keeper.receive_with_fds(ForkMonitor, EndJobs, seconds=UNTIL_CLOSED)
        if message is None:
            break
        if isinstance(message, EndJobs):
            _end_background_jobs()
            keeper.send(SpawnerReady())
        for fd in fds:
            _fork_monitor(keeper, Channel.adopt(fd))
    # The keeper is done, or dead. Panes that are still open keep their work.
    os.close(held_by_panes)
    os.read(all_closed, 1)
    _end_background_jobs()


def _end_background_jobs() -> None:
    """Let editors and shells save, then kill what is left."""
    signal.signal(signal.SIGALRM, _time_is_up)
    # One at a time: SIGTERM would cut short a program that saves on a hang-up.
    for number in (signal.SIGHUP, signal.SIGTERM, signal.SIGKILL):
        try:
            os.kill(-1, number)
            os.kill(-1, signal.SIGCONT)
            signal.setitimer(signal.ITIMER_REAL, GRACE_SECONDS / 2)
            os.wait()  # With SIGCHLD ignored, this fails once no child is left.
        except TimeoutError:
            continue
        except ProcessLookupError, ChildProcessError:
            signal.setitimer(signal.ITIMER_REAL, 0)
            return
    os._exit(0)  # Something cannot even be killed, so the sandbox must not be used again.


def _time_is_up(*_: object) -> None:
    raise TimeoutError
