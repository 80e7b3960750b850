"""Probing each thing that autoiso needs of the host."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from enum import StrEnum
from functools import cache, partial
from typing import NamedTuple

from autoiso.base import crashes, errors, paths
from autoiso.base.errors import Refusal
from autoiso.bubblewrap import support
from autoiso.host import comparison, installed_hooks, shells
from autoiso.launcher import resting
from autoiso.linux import fuse, landlock, seccomp
from autoiso.policy.evaluate import Evaluation
from autoiso.project import programs
from autoiso.project.resolve import Location
from autoiso.services.limits import scope
lazy from autoiso.host import tmux

_SANDBOX_SECONDS = 60


class Result(StrEnum):
    OK = "ok"
    WEAKER = "weaker"  # Sandboxes start, but something protects less than it could.
    MISSING = "missing"  # Sandboxes start, but a shell or tmux does not open them by itself.
    DIFFERS = "differs"  # A shell inside lacks something that it has outside.
    FAILED = "failed"  # No sandbox starts, or a part of autoiso has crashed.


OK, WEAKER, MISSING, FAILED = Result.OK, Result.WEAKER, Result.MISSING, Result.FAILED


class Finding(NamedTuple):
    result: Result
    detail: str
    fix: str = ""
    check: str = ""  # `examine` sets this to the probe's name.


def _probes() -> dict[str, Callable[[], Finding]]:
    """One for each row, in the order shown. A probe that raises a Refusal has failed."""
    probes: dict[str, Callable[[], Finding]] = {
        "kernel": _kernel,
        "bubblewrap": _bubblewrap,
        "seccomp": _seccomp,
        "sandbox": _sandbox,
        "landlock": _landlock,
        "network": _network,
        "git view": _git_view,
        "limits": _limits,
        "crashes": _crashes,
        "tmux": _tmux,
    }
    if programs.find("tmux"):
        probes["tmux hook"] = _tmux_hook
    for shell in shells.in_use() or ["sh"]:
        probes[f"{shell} hook"] = partial(_shell_hook, shell)
        if shell in shells.SHELLS and (program := programs.find(shell)):
            probes[f"{shell} inside"] = partial(shell_inside, program)
    return probes


def examine() -> list[Finding]:
    findings: list[Finding] = []
    for check, probe in _probes().items():
        if check.endswith(" inside") and any(each.check == "sandbox" and each.result is FAILED for each in findings):
            continue
        try:
            finding = probe()
        except Refusal as refusal:
            finding = Finding(FAILED, refusal.cause, refusal.hint)
        findings.append(finding._replace(check=check))
    return findings


def _version(*argv: str) -> str:
    return (programs.output(list(argv), {}) or b"").decode(errors="replace").strip()


def _kernel() -> Finding:
    release = os.uname().release
    if support.version_in(release) < (5, 12):
        return Finding(FAILED, f"unsupported-platform: Linux {release}", "Use Linux 5.12 or later.")
    return Finding(OK, f"Linux {release}")


def _bubblewrap() -> Finding:
    version = _version(support.bubblewrap(), "--version")
    if support.version_in(version) < (0, 6, 1):
        return Finding(FAILED, f"unsupported-platform: {version or 'no version'}", "Install bubblewrap 0.6.1 or later.")
    return Finding(OK, version)


def _seccomp() -> Finding:
    try:
        os.close(seccomp.compile_filter())
    except Refusal as refusal:
        return Finding(FAILED, refusal.cause, support.install_hint("libseccomp"))
    return Finding(OK, "libseccomp builds the filter")


@cache
def _trial_launch() -> subprocess.CompletedProcess[str] | None:
    """A real launch, in a throwaway home. It runs this interpreter, since NixOS has no /bin/true."""
    with tempfile.TemporaryDirectory(prefix="autoiso-doctor-") as home:
        try:
            launch = subprocess.run(
                [programs.own("isolate"), paths.real(sys.executable), "-IS", "-c", ""],
                cwd=home,
                env={"HOME": home, "PATH": os.environ.get("PATH", os.defpath)},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=_SANDBOX_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return None
        finally:
            resting.end_each_in(f"{home}/.local/state/autoiso/run")
        for crash in crashes.recorded(f"{home}/.local/state/autoiso/crashes"):
            crashes.record(crash.process, crash.traceback)
    return launch


def _sandbox() -> Finding:
    Evaluation(Location("/", [], ""), [])  # The trial has a home of its own, so it reads no config.toml.
    launch = _trial_launch()
    if launch is None:
        fix = "Look for a mount that hangs, such as a network file system, and try again."
        return Finding(FAILED, f"no sandbox started within {_SANDBOX_SECONDS} seconds", fix)
    if launch.returncode:
        cause, *advice = [line.strip() for line in launch.stderr.splitlines()] or ["no reason was given"]
        return Finding(FAILED, cause.removeprefix("autoiso: "), "\n".join(advice))
    return Finding(OK, "a sandbox starts")


def _landlock() -> Finding:
    if support.scopes_abstract_sockets():
        return Finding(OK, f"ABI {landlock.abi()} hides the host's abstract sockets")
    return Finding(WEAKER, "cannot hide the host's abstract sockets", "Use Linux 6.12 or later, with Landlock enabled.")


def _network() -> Finding:
    lacking, launch = support.missing_for_gateway(), _trial_launch()
    if lacking is None and launch and (said := re.search(r"(without a working .*? UDP)\. (.*)", launch.stderr)):
        return Finding(WEAKER, said[1], said[2])
    if lacking is None:
        return Finding(OK, "pasta and nftables can filter any TCP or UDP program")
    detail = f"without {lacking}, a policy with one switch off gets only the proxy"
    return Finding(WEAKER, detail, support.gateway_fix(lacking))


def _git_view() -> Finding:
    lacking = fuse.missing()
    if lacking is None:
        return Finding(OK, "FUSE keeps a sandbox from the files that the host's git obeys")
    fix = f"Let users open it: sudo chmod 666 {lacking}" if lacking == fuse.DEVICE else support.install_hint("fuse3")
    return Finding(WEAKER, f"without {lacking}, what is planted in .git is found only when the sandbox ends", fix)


def _limits() -> Finding:
    if enforced := scope.controllers():
        return Finding(OK, f"a systemd scope can limit: {', '.join(enforced)}")
    return Finding(
        WEAKER, "with no systemd user session, only processes and /tmp are capped", "Log in through systemd."
    )


def _crashes() -> Finding:
    recorded = crashes.recorded()
    if not recorded:
        return Finding(OK, "no helper process has crashed")
    last = recorded[-1]
    when = time.strftime("%F %T", time.localtime(last.time))
    detail = f"{len(recorded)} recorded; the last was {last.process} at {when}: {last.cause[:200]}"
    fix = f"Please report the traceback that `autoiso log` shows, then delete {paths.shorten(crashes.folder())}."
    return Finding(FAILED, detail, fix)


def _tmux() -> Finding:
    tmux = programs.find("tmux")
    if tmux is None:
        return Finding(WEAKER, "not installed; shells and `isolate` work without it", support.install_hint("tmux"))
    version = _version(tmux, "-V")
    if support.version_in(version) < (3, 2):
        return Finding(WEAKER, version, "The plugin needs tmux 3.2.")
    return Finding(OK, version)


def _tmux_hook() -> Finding:
    if path := installed_hooks.find_for_tmux(tmux.config_files()):
        return Finding(OK, f"in {paths.shorten(path)}")
    detail = f"not in {paths.shorten(tmux.config_file())}, so tmux does not isolate new panes"
    return Finding(MISSING, detail, "Run `autoiso setup`.")


def shell_inside(program: str) -> Finding:
    found = comparison.differences(program)
    if not found:
        return Finding(OK, "it has the same aliases, functions and commands as outside, and no new error")
    lines = [*(each.what, f"  {each.fix}") for each in found]
    return Finding(Result.DIFFERS, f"in {errors.counted(len(found), 'way')} from outside", "\n".join(lines))


def _shell_hook(shell: str) -> Finding:
    if shell not in shells.SHELLS:
        fix = f"Run `auto-isolate` in a marked tree, or use one of: {', '.join(shells.SHELLS)}."
        return Finding(MISSING, f"there is none for {shell}, so `cd` does not isolate", fix)
    path = installed_hooks.find_for_shell(shell, shells.config_files(shell))
    if path is None:
        detail = f"not in {paths.shorten(shells.startup_file(shell))}, so `cd` does not isolate"
        return Finding(MISSING, detail, f"Run `autoiso setup --shell {shell}`.")
    if shell == "bash" and (login_file := shells.bash_login_skips_bashrc()):
        fix = f'Add this line to {paths.shorten(login_file)}: if [ -n "$BASH" ]; then . ~/.bashrc; fi'
        return Finding(WEAKER, f"in {paths.shorten(path)}, which login shells do not read", fix)
    return Finding(OK, f"in {paths.shorten(path)}")
