"""Watching a shell start in a throwaway sandbox, where it can write nothing and reach no network."""

import os
import re
import shlex
import subprocess
from contextlib import suppress
from typing import NamedTuple

from autoiso.base import paths
from autoiso.bubblewrap import support
from autoiso.linux import process, seccomp

SECONDS = 5
_MAX_TRACE = 64 << 20
_SOURCED = {
    "bash": r"(?m)^\++(?:<(?P<folder>.*?)>\+)? (?:builtin |command )?(?:source|\.) (?:-- )?(?P<words>.+)",
    "zsh": r"(?m)\+(?P<path>/.*):\d+> <sourcetrace>$",
    "fish": r"(?m)^-*> (?:builtin )?(?:source|\.) (?P<words>.+)",
}


class Observation(NamedTuple):
    sourced: list[str]  # It has those too that were missing.
    variables: dict[str, str]  # These are the exported ones that hold paths.
    timed_out: bool


def _arguments(shell: str, trace: str) -> list[str]:
    script = f"{paths.PACKAGE}/shell/observe.{shell}"
    return {
        "bash": ["--norc", "-ic", '. "$0"', script],
        "zsh": ["-fic", 'source "$0"', script],
        "fish": ["-li", "--debug-output", trace, "-c", "source $argv[1]", script],
    }[shell]


def confined(mounts: list[str], argv: list[str], env: dict[str, str], fds: list[int]) -> tuple[bytes, bytes] | None:
    """What it prints on each stream, or None if it has not ended by the deadline."""
    syscall_filter = seccomp.compile_filter()
    options = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    options += ["--seccomp", str(syscall_filter), *mounts, "--chdir", "/"]
    try:
        ended = subprocess.run(
            [support.bubblewrap(), *options, "--", *argv],
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            pass_fds=[syscall_filter, *fds],
            timeout=SECONDS,
        )
    except subprocess.TimeoutExpired:
        return None
    finally:
        os.close(syscall_filter)
    return ended.stdout, ended.stderr


def observe(program: str, mounts: list[str], env: dict[str, str]) -> Observation:
    shell = os.path.basename(program)
    with open(process.memory_file("trace"), "rb") as file:
        trace = f"/dev/fd/{file.fileno()}"
        # With $TMUX set, a start-up file does not replace its shell by tmux.
        env = env | {"AUTOISO_TRACE": trace, "fish_trace": "1", "TMUX": "none", "ISOLATE_ENV": "/"}
        printed = confined(mounts, [program, *_arguments(shell, trace)], env, [file.fileno()])
        lines, _, report = os.fsdecode(file.read(_MAX_TRACE)).partition("\0")
    pairs = (entry.partition("=") for entry in report.split("\0"))
    variables = {
        name: value
        for name, _, value in pairs
        if (value[:1] == "/" or name.endswith("PATH")) and env.get(name) != value
    }
    return Observation(_sourced(shell, lines), variables, printed is None)


def _sourced(shell: str, trace: str) -> list[str]:
    found = {}
    for line in re.finditer(_SOURCED[shell], trace):
        parts = line.groupdict()
        with suppress(ValueError, IndexError):
            path = parts.get("path") or shlex.split(parts["words"])[0]
            found[os.path.join(parts.get("folder") or "/", path)] = True
    return [path for path in found if not path.startswith(("/dev/", "/proc/", "/usr/", "/etc/", paths.PACKAGE))]
