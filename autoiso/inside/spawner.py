"""PID 1 of a sandbox. It forks every pane, so that each inherits bubblewrap's restrictions."""

import gc
import os

from autoiso.base.wire import Channel
from autoiso.inside import monitor
from autoiso.linux import process
from autoiso.linux.process import signal

GRACE_SECONDS = 2


def serve(keeper_fd: int) -> None:
    if os.getpid() != 1:  # Anywhere else, its last act would signal every process of the user.
        raise SystemExit("bwrap made no pid namespace")
    keeper = Channel.adopt(keeper_fd)
    process.set_title("autoiso-spawner")
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # PID 1 gets only the signals that it handles
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel reaps panes and orphans
    all_closed, held_by_panes = os.pipe()
    gc.disable()  # Nothing here makes cycles, and a collection would copy every shared page.
    keeper.send("ready")
    while True:
        message, fds = keeper.receive_with_fds()
        if not message:
            break
        try:
            if os.fork() == 0:
                try:
                    keeper.close()
                    monitor.run_pane(Channel.adopt(fds[0]))
                finally:
                    os._exit(0)
        except OSError:
            pass  # Out of processes. The launcher sees its channel close, and reports it.
        os.close(fds[0])
    # The keeper is done, or dead. Panes that are still open keep their work.
    os.close(held_by_panes)
    os.read(all_closed, 1)
    _end_background_jobs()


def _end_background_jobs() -> None:
    """Let editors and shells save. The kernel kills what is left when PID 1 exits."""
    signal.signal(signal.SIGALRM, _time_is_up)
    # One at a time: SIGTERM would cut short a program that saves on a hang-up.
    for number in (signal.SIGHUP, signal.SIGTERM):
        try:
            os.kill(-1, number)
            os.kill(-1, signal.SIGCONT)
            signal.setitimer(signal.ITIMER_REAL, GRACE_SECONDS / 2)
            os.wait()  # With SIGCHLD ignored, this fails once no child is left.
        except TimeoutError:
            continue
        except (ProcessLookupError, ChildProcessError):
            break
    os._exit(0)


def _time_is_up(*_: object) -> None:
    raise TimeoutError
