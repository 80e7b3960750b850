"""Shims that always run a program isolated. They have a folder of their own, which no upgrade touches."""

import os
import re
import shlex

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
from autoiso.project import programs, wrapped


def path_of(name: str) -> str:
    if not re.fullmatch(r"\w[\w.+-]*", name) or name in ("autoiso", "isolate", "auto-isolate"):
        raise Refusal(f'"{name}" cannot be wrapped', "Give the bare name of a program on PATH.")
    return f"{paths.shims_dir()}/{name}"


def create(name: str) -> None:
    shim = path_of(name)
    program = wrapped.find(name)
    if program is None or "\n" in program:
        raise Refusal(f"{name} is not on PATH", "Install it first.")
    lines = [
        "#!/bin/sh",
        wrapped.FOUND_IN + os.path.dirname(program),
        f'exec {shlex.quote(programs.own("autoiso"))} wrapped {name} "$@"',
    ]
    files.write(shim, os.fsencode("\n".join(lines) + "\n"), 0o755)
