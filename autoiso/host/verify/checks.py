"""The rows of `autoiso verify` that need no network. Each has a control."""

import json
import os
import socket
import subprocess
import time

from autoiso.base import errors, files, paths
from autoiso.bubblewrap.view import Kind
from autoiso.host.verify.throwaway import (
    PATIENCE_SECONDS,
    PYTHON,
    SECRET,
    Check,
    Failed,
    NotTestable,
    Throwaway,
    program,
)
from autoiso.keeper import own_mounts
from autoiso.linux.process import wait_readable
from autoiso.plan.plan import make_plan
from autoiso.policy.evaluate import Evaluation
from autoiso.project import programs, resolve
from autoiso.state.instances import Instance

_READ_KEY = "open(HOME + '/.ssh/id_dummy').read()"


def _inheritance(place: Throwaway) -> str:
    place.expect_blocked(_READ_KEY, "read a dummy key")
    return "a new pane under a marker cannot read a dummy key; the host can"


def _restart(place: Throwaway) -> str:
    place.inside(PYTHON, "-IS", "-c", "")
    master, slave = os.openpty()
    shell = subprocess.Popen(
        [programs.own("auto-isolate")],
        cwd=place.project,
        env=place.env,
        stdin=slave,
        stdout=slave,
        stderr=slave,
        start_new_session=True,
    )

    def expect(*words: bytes) -> bytes:
        shown, deadline = b"", time.monotonic() + PATIENCE_SECONDS / 2
        while not any(word in shown for word in words):
            if not wait_readable(master, max(0, deadline - time.monotonic())):
                raise Failed("the pane did not restart")
            shown += os.read(master, 1 << 16)
        return shown

    def can_read() -> bool:
        os.write(master, b"test -r file && echo op''en || echo sh''ut\n")
        return b"open" in expect(b"open", b"shut")

    try:
        can_read()
        place.write("lab/.isolate", '[files]\ndeny = ["project/file"]\n')
        if not can_read():
            raise Failed("a running pane lost its policy without a restart")
        place.run(programs.own("autoiso"), "restart", "--yes")
        expect(b"isolated in")
        if can_read():
            raise Failed("after a restart the pane still had the old policy")
    finally:
        shell.terminate()
        os.close(master)
        os.close(slave)
        shell.wait(timeout=PATIENCE_SECONDS)
    return "a running pane keeps its policy, and gets the new one on restart"


def _read_only(place: Throwaway) -> str:
    place.write("data/file", "")
    place.configure('[files]\nread = ["~/data"]\n')
    if place.inside(PYTHON, "-IS", "-c", f"open({place.home!r} + '/data/file')").returncode:
        raise Failed("a granted file could not be read")
    place.expect_blocked("open(HOME + '/data/new', 'w')", "write to a read-only folder")
    return "a granted folder can be read and not written; the host can write"


def _denied(place: Throwaway) -> str:
    place.write("data/private/file", SECRET)
    place.configure('[files]\nwrite = ["~/data"]\ndeny = ["~/data/private"]\n')
    place.expect_blocked("open(HOME + '/data/private/file')", "read a denied file")
    return "a denied folder stays closed under a writable one; the host can read it"


def _failing_closed(place: Throwaway) -> str:
    command = (programs.own("auto-isolate"), PYTHON, "-IS", "-c", "open('ran', 'w')")
    place.write("lab/.isolate", "not toml")
    if place.run(*command).returncode != errors.REFUSED or os.path.exists(f"{place.project}/ran"):
        raise Failed("a command ran under a broken marker")
    place.write("lab/.isolate", "")
    place.inside(*command[1:])
    return "a broken marker runs nothing; a sound one runs the command"


def _environment(place: Throwaway) -> str:
    place.expect_blocked("os.environ['DUMMY_TOKEN']", "read an exported token")
    return "an exported dummy token is absent; the host has it"


def _processes(place: Throwaway) -> str:
    place.expect_blocked(f"assert b'verify' in open('/proc/{os.getpid()}/cmdline', 'rb').read()", "see this process")
    return "this process is invisible; the host sees it"


def _sockets(place: Throwaway) -> str:
    place.configure("[network]\nlocal = true\n")  # A network of its own would hide an abstract socket anyway.
    for address, what in ((f"{place.home}/bus", "a socket"), (f"\0{place.home}", "an abstract socket")):
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(address)
            listener.listen()
            place.expect_blocked(f"import socket; socket.socket(socket.AF_UNIX).connect({address!r})", f"reach {what}")
    return "named and abstract host sockets are out of reach; the host connects"


def _terminal_injection(place: Throwaway) -> str:
    # On a pipe the kernel itself answers ENOTTY, so EPERM can come only from the filter.
    code = "import errno, fcntl, termios\ntry: fcntl.ioctl(0, termios.TIOCSTI, b'x')\n"
    place.expect_blocked(code + "except OSError as error: assert error.errno != errno.EPERM", "call TIOCSTI")
    return "TIOCSTI is refused; on the host the call reaches the kernel"


def _git_planting(place: Throwaway) -> str:
    git, canary = program("git"), f"{place.home}/canary"
    place.run(git, "init", "-q")
    plant = (git, "config", "core.fsmonitor", f"echo > {canary}; false")
    place.inside(*plant)
    place.run(git, "status")
    if os.path.exists(canary):
        raise Failed("the host's git ran a command that a sandbox had planted")
    place.run(*plant)
    place.run(git, "status")
    if not os.path.exists(canary):
        raise NotTestable("this git runs no fsmonitor command")
    return "the host's git runs no planted command; it runs the same one set on the host"


_SURVEY = """
import json, os, sys
def state(path):
    if not os.access(path, os.R_OK): return "closed"
    return "read-only" if os.statvfs(path).f_flag & os.ST_RDONLY else "writable"
points = [line.split()[4].decode("unicode_escape").encode("latin-1") for line in open("/proc/self/mountinfo", "rb")]
print(json.dumps({path: state(path) for path in [*map(os.fsdecode, points), *json.load(sys.stdin)]}))
"""


def _project_mounts(_: Throwaway) -> str:
    if not resolve.marked_folders(paths.working_dir()):
        raise NotTestable("no marker covers this folder")
    resolve.note_collections(resolve.locate(paths.working_dir()))
    plan = make_plan(Evaluation(resolve.locate(paths.working_dir()), []))
    own_mounts.add(plan, Instance("SANDBOX"))
    hidden = [inside for path in plan.hidden for _, inside in plan.view.showings(paths.real(path))]
    argv = [programs.own("isolate"), PYTHON, "-IS", "-c", _SURVEY]
    result = subprocess.run(argv, input=json.dumps(hidden), capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    if result.returncode:
        raise Failed(f"no sandbox started: {result.stderr.strip()}")
    found = json.loads(result.stdout)
    may_write = (Kind.WRITABLE, Kind.DEVICE, Kind.PRIVATE, Kind.LAYERED, Kind.SCRATCH, Kind.PROC, Kind.DEV)
    for path, state in found.items():
        if state == "writable" and plan.view.at(path).kind not in may_write:
            raise Failed(f"{path} is writable, and the policy does not say so")
        if state != "closed" and path in hidden:
            raise Failed(f"{path} is readable, though it is denied")
    if found.get(plan.location.project or paths.home()) != "writable":
        raise NotTestable("the project itself is not writable, so there is no control")
    return f"{len(found)} mounts and denied paths agree with the policy; the project is writable"


def _undo(place: Throwaway) -> str:
    place.write("lab/project/work", SECRET)
    place.inside(PYTHON, "-IS", "-c", "import os; os.remove('work')")
    if os.path.exists(f"{place.project}/work"):
        raise NotTestable("a sandbox could not delete a file of its project")
    place.run(programs.own("autoiso"), "undo", "--yes")
    if files.read_text(f"{place.project}/work") != SECRET:
        raise Failed("a file that a sandbox deleted did not come back")
    return "a file that a sandbox deletes comes back with `autoiso undo`"


CHECKS: dict[str, Check] = {
    "new panes inherit": _inheritance,
    "restart applies a change": _restart,
    "read-only": _read_only,
    "denied": _denied,
    "failing closed": _failing_closed,
    "environment": _environment,
    "host processes": _processes,
    "host sockets": _sockets,
    "terminal injection": _terminal_injection,
    "git planting": _git_planting,
    "undo": _undo,
    "this project's mounts": _project_mounts,
}
