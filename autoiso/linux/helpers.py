"""Starting helper processes and threads. Every fork is here, so that no crash goes unrecorded."""

import os
lazy import threading
lazy import traceback
lazy from collections.abc import Callable
lazy from threading import Thread
lazy from typing import NoReturn

from autoiso.linux import process
from autoiso.linux.process import signal
lazy from autoiso.base import crashes

type Main = Callable[[], int | None]  # It returns the exit status.
type Reporter = Callable[[str, str], object]  # It takes the helper's name and the traceback.

CRASHED = 70
_FAULTS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE, signal.SIGABRT, signal.SIGSYS)


def record_crash(name: str, traceback: str) -> None:
    crashes.record(name, traceback)


def print_crash(name: str, traceback: str) -> None:
    """This is for a helper whose standard error someone reads."""
    os.write(2, f"{name}: {traceback}".encode(errors="replace"))


def current_traceback() -> str:
    return traceback.format_exc()


def start(name: str, main: Main, keep: list[int] | None = None, report: Reporter = record_crash) -> int:
    """Runs `main` in a child, and returns its pid.

    With `keep`, the child has only those descriptors and the standard streams, and `name` becomes its title.
    """
    pid = os.fork()
    if pid == 0:
        run(name, main, keep, report)
    return pid


def run(name: str, main: Main, keep: list[int] | None = None, report: Reporter = record_crash) -> NoReturn:
    """Makes this process the helper."""
    status = CRASHED
    try:
        if keep is not None:
            signal.set_wakeup_fd(-1)  # That descriptor is about to close, and its number may be reused.
            process.close_all_but(keep)
            process.set_title(name)
        status = main() or 0
    except BaseException:
        report(name, current_traceback())
    finally:
        os._exit(status)  # The parent's clean-up must not run a second time here.


def start_detached(name: str, main: Main, keep: list[int]) -> None:
    """Runs `main` in a grandchild with a session of its own, which is no shell's job."""

    def detach() -> None:
        os.setsid()
        start(name, main, keep)

    reap(name, start(name, detach))


def reap(name: str, pid: int, seconds: float = 5) -> None:
    """Collects a helper that should have ended. One that died of a fault could not record that itself."""
    status = process.wait_or_kill(pid, seconds)
    if -status in _FAULTS:
        record_crash(name, f"ended by signal {-status}: {signal.strsignal(-status)}")


def start_thread(name: str, main: Callable[[], object]) -> Thread:
    def run_thread() -> None:
        try:
            main()
        except Exception:
            record_crash(name, current_traceback())

    thread = threading.Thread(target=run_thread, name=name, daemon=True)
    thread.start()
    return thread
