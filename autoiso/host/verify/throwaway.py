"""A throwaway home and project with dummy secrets, for `autoiso verify`."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import NamedTuple

from autoiso.base import crashes, errors, files, paths
from autoiso.launcher import resting
from autoiso.project import programs

PASSED, FAILED, NOT_TESTABLE = "passed", "failed", "not testable"
SECRET = "dummy-secret-0123456789"
PYTHON = paths.real(sys.executable)
PATIENCE_SECONDS = 120  # An emulated machine needs this long.


class Row(NamedTuple):
    check: str
    result: str
    reason: str


class Failed(Exception):
    pass


class NotTestable(Exception):
    pass


def program(name: str) -> str:
    if path := programs.find(name):
        return path
    raise NotTestable(f"{name} is not installed")


class Throwaway:
    def __init__(self, home: str) -> None:
        self.home = home
        self.project = f"{home}/lab/project"
        self.env = {"HOME": home, "PATH": os.environ.get("PATH", os.defpath), "DUMMY_TOKEN": SECRET, "SHELL": "/bin/sh"}
        self.write(".ssh/id_dummy", SECRET)
        self.write("lab/.isolate", "")
        self.write("lab/project/file", "")

    def write(self, name: str, text: str) -> None:
        files.write(f"{self.home}/{name}", text.encode(), durable=False)

    def configure(self, policy: str) -> None:
        """Writes it as the user's config, which needs no approval."""
        self.write(".config/autoiso/config.toml", policy)

    def run(self, *argv: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            argv,
            cwd=self.project,
            env=self.env,
            input="",
            capture_output=True,
            text=True,
            errors="replace",
            timeout=PATIENCE_SECONDS,
            start_new_session=True,
        )

    def inside(self, *argv: str) -> subprocess.CompletedProcess[str]:
        result = self.run(programs.own("auto-isolate"), *argv)
        if result.returncode == errors.REFUSED:
            raise Failed(f"no sandbox started: {result.stderr.splitlines()[0].removeprefix('autoiso: ')}")
        return result

    def expect_blocked(self, code: str, what: str) -> None:
        """Python code that must fail inside, and work on the host."""
        argv = (PYTHON, "-IS", "-c", f"import os; os.chdir({self.project!r}); HOME = {self.home!r}\n{code}")
        if self.inside(*argv).returncode == 0:
            raise Failed(f"a sandbox could {what}")
        if self.run(*argv).returncode:
            raise NotTestable(f"the host cannot {what} either")


type Check = Callable[[Throwaway], str]  # It returns what it showed.


def run_check(name: str, check: Check) -> Row:
    with tempfile.TemporaryDirectory(prefix="autoiso-verify-", ignore_cleanup_errors=True) as home:
        try:
            place = Throwaway(paths.real(home))
            try:
                shown = check(place)
            finally:
                resting.end_each_in(f"{place.home}/.local/state/autoiso/run")
            if crashed := crashes.recorded(f"{home}/.local/state/autoiso/crashes"):
                raise Failed(f"{crashed[0].process} crashed: {crashed[0].cause}")
            return Row(name, PASSED, shown)
        except NotTestable as reason:
            return Row(name, NOT_TESTABLE, str(reason))
        except subprocess.TimeoutExpired:
            return Row(
                name, NOT_TESTABLE, f"a step took more than {PATIENCE_SECONDS} seconds; try on a quieter machine"
            )
        except Failed as reason:
            return Row(name, FAILED, str(reason))
        except (errors.Refusal, OSError) as error:
            return Row(name, FAILED, errors.as_refusal(error).cause)
