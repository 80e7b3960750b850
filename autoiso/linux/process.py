"""Facts about processes, and waiting for them."""

import os
import select
import time
lazy from collections.abc import Iterator

lazy from autoiso.linux import libc

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal as signal
else:
    import _signal as signal  # The public module imports enum, which is slow.

# Indexes into `stat_fields`.
STATE, PARENT, TERMINAL, FOREGROUND, START_TIME, ARGUMENTS_START, ARGUMENTS_END = 0, 1, 4, 5, 19, 45, 46
_PTS_MAJOR = 136
_PIDFD_SEND_SIGNAL, _PIDFD_OPEN, _MFD_CLOEXEC = 424, 434, 1
_LOOK_EVERY_SECONDS = 0.25


def read_proc(pid: int | str, name: str) -> bytes:
    with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
        return file.read()


def stat_fields(pid: int | str) -> list[bytes]:
    """The fields of /proc/PID/stat after the name, which may itself hold anything."""
    return read_proc(pid, "stat").rpartition(b")")[2].split()


def original_environment() -> dict[str, str]:
    """The environment as it was given: Python adds LC_CTYPE to its own in the C locale."""
    entries = os.fsdecode(read_proc("self", "environ")).split("\0")
    given = {name: value for name, equals, value in (e.partition("=") for e in entries) if name and equals}
    return given | {"SHELL": os.environ["SHELL"]} if "SHELL" in given else given  # See `restore_shell`.


def restore_shell() -> None:
    """tmux puts its default-shell into $SHELL. The plugin has replaced that, and noted the person's own."""
    if os.environ.get("SHELL", "").endswith("/auto-isolate") and os.environ.get("AUTOISO_SHELL"):
        os.environ["SHELL"] = os.environ["AUTOISO_SHELL"]


def set_title(title: str) -> None:
    """Rename this process for ps and tmux, and so that `pkill python` spares it."""
    fields = stat_fields("self")
    start, end = int(fields[ARGUMENTS_START]), int(fields[ARGUMENTS_END])
    name = os.fsencode(title)
    try:
        with open("/proc/self/comm", "wb", buffering=0) as comm:
            comm.write(name)
        with open("/proc/self/mem", "wb", buffering=0) as memory:
            os.pwrite(memory.fileno(), name[: end - start - 1].ljust(end - start, b"\0"), start)
    except OSError:
        pass  # A hardened kernel may refuse; the name is only a courtesy.


def close_all_but(kept: list[int]) -> None:
    """The standard streams stay too. Where Python lacks close_range, `os.closerange` would try every number."""
    for fd in {*map(int, os.listdir("/proc/self/fd"))} - {0, 1, 2, *kept}:
        os.closerange(fd, fd + 1)


# Pythons that were built against an old C library, as conda-forge's and uv's are, lack the next three calls.


def open_pidfd(pid: int) -> int:
    if hasattr(os, "pidfd_open"):
        return os.pidfd_open(pid)
    return libc.syscall(_PIDFD_OPEN, pid, 0)


def signal_by_pidfd(pidfd: int, number: int) -> None:
    if hasattr(signal, "pidfd_send_signal"):
        signal.pidfd_send_signal(pidfd, number)
    else:
        libc.syscall(_PIDFD_SEND_SIGNAL, pidfd, number, None, 0)


def memory_file(name: str) -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create(name)
    return libc.call("memfd_create", name.encode(), _MFD_CLOEXEC)


def find_by_arguments(arguments: list[str]) -> int | None:
    """The newest of the user's processes that was given these, whatever it calls itself."""
    wanted = os.fsencode("\0".join(["", *arguments, ""]))
    own = f"\nUid:\t{os.getuid()}\t".encode()
    for pid in sorted(map(int, filter(str.isdigit, os.listdir("/proc"))), reverse=True):
        try:
            if wanted in read_proc(pid, "cmdline") and own in read_proc(pid, "status"):
                return pid
        except OSError:
            continue
    return None


def signal_pipe(signals: list[int]) -> int:
    """A descriptor that yields one byte, the number, for each of these signals."""
    read_end, write_end = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(write_end, warn_on_full_buffer=False)
    for number in signals:
        signal.signal(number, lambda *_: None)
    return read_end


def terminal_device(terminal: str) -> int:
    """The number that `stat_fields` gives for a path such as /dev/pts/3. It is the same on the host and inside."""
    number = os.path.basename(terminal)
    return os.makedev(_PTS_MAJOR, int(number)) if number.isdigit() else -1


def _descriptors() -> Iterator[tuple[int, str]]:
    """What each of the user's own processes has open."""
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            for fd in os.listdir(f"/proc/{pid}/fd"):
                yield int(pid), os.readlink(f"/proc/{pid}/fd/{fd}")
        except OSError:
            continue


def holder_of_socket(inode: int) -> int | None:
    return next((pid for pid, name in _descriptors() if name == f"socket:[{inode}]"), None)


def open_files() -> set[str]:
    return {name for _, name in _descriptors()}


def is_stopped(pid: int) -> bool:
    try:
        return stat_fields(pid)[STATE] == b"T"
    except OSError:
        return False


def wait_for_any(fds: list[int], seconds: float) -> list[int]:
    """Returns those that are readable, or whose other end has closed."""
    poll = select.poll()
    for fd in fds:
        poll.register(fd, select.POLLIN)
    return [fd for fd, _ in poll.poll(max(0, seconds) * 1000)]


def wait_readable(fd: int, seconds: float) -> bool:
    return bool(wait_for_any([fd], seconds))


def wait_for_answer(fd: int, pid: int, seconds: float) -> bool:
    """Like `wait_readable`, but it gives up early on a process that is stopped, so `seconds` can be generous."""
    deadline = time.monotonic() + seconds
    while not wait_readable(fd, _LOOK_EVERY_SECONDS):
        if time.monotonic() > deadline or is_stopped(pid):
            return False
    return True


def kill(pidfd: int, seconds: float = 5) -> None:
    """Ends a process, and waits until it is gone."""
    try:
        signal_by_pidfd(pidfd, signal.SIGKILL)
    except ProcessLookupError:
        return
    wait_readable(pidfd, seconds)


def wait_or_kill(child: int, seconds: float) -> int:
    """Returns a child's exit status, or minus the signal that ended it."""
    try:
        pidfd = open_pidfd(child)
    except ProcessLookupError:
        return 0  # SIGCHLD is ignored, so the kernel has reaped it and kept no status.
    try:
        if not wait_readable(pidfd, seconds):
            kill(pidfd)
        ended, status = os.waitpid(child, os.WNOHANG)
    except ChildProcessError:
        return 0
    finally:
        os.close(pidfd)
    return os.waitstatus_to_exitcode(status) if ended else -signal.SIGKILL
