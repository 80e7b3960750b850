"""Probing each thing that autoiso needs of the host."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import NamedTuple

from autoiso.base.errors import Refusal
from autoiso.bubblewrap import support
from autoiso.linux import landlock, seccomp
from autoiso.project import programs

OK, WEAKER, FAILED = "ok", "weaker", "failed"


class Finding(NamedTuple):
    check: str
    result: str
    detail: str
    fix: str = ""


def examine() -> list[Finding]:
    probes: dict[str, Callable[[], tuple[str, ...]]] = {
        "kernel": _kernel,
        "bubblewrap": _bubblewrap,
        "seccomp": _seccomp,
        "sandbox": _sandbox,
        "landlock": _landlock,
        "network": _network,
        "tmux": _tmux,
    }
    findings = []
    for check, probe in probes.items():
        try:
            findings.append(Finding(check, *probe()))
        except Refusal as refusal:
            findings.append(Finding(check, FAILED, refusal.cause, refusal.hint))
    return findings


def _version(*argv: str) -> str:
    return (programs.output(list(argv), {}) or b"").decode(errors="replace").strip()


def _kernel() -> tuple[str, ...]:
    release = os.uname().release
    if support.version_in(release) < (5, 12):
        return FAILED, f"unsupported-platform: Linux {release}", "Use Linux 5.12 or later."
    return OK, f"Linux {release}"


def _bubblewrap() -> tuple[str, ...]:
    version = _version(support.bubblewrap(), "--version")
    if support.version_in(version) < (0, 6, 1):
        return (
            FAILED,
            f"unsupported-platform: {version or 'no version'}",
            "Install bubblewrap 0.6.1 or later.",
        )
    return OK, version


def _seccomp() -> tuple[str, ...]:
    try:
        os.close(seccomp.compile_filter())
    except Refusal as refusal:
        return FAILED, refusal.cause, support.install_hint("libseccomp")
    return OK, "libseccomp builds the filter"


def _sandbox() -> tuple[str, ...]:
    """A real launch, in a throwaway home. It runs this interpreter, since NixOS has no /bin/true."""
    with tempfile.TemporaryDirectory(prefix="autoiso-doctor-") as home:
        result = subprocess.run(
            [programs.own("isolate"), os.path.realpath(sys.executable), "-IS", "-c", ""],
            cwd=home,
            env={"HOME": home, "PATH": os.environ.get("PATH", os.defpath)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
    if result.returncode:
        cause, *fix = [line.strip() for line in result.stderr.splitlines()] or ["no reason was given"]
        return FAILED, cause.removeprefix("autoiso: "), "\n".join(fix)
    return OK, "a sandbox starts"


def _landlock() -> tuple[str, ...]:
    if support.scopes_abstract_sockets():
        return OK, f"ABI {landlock.abi()} hides the host's abstract sockets"
    return (
        WEAKER,
        "cannot hide the host's abstract sockets",
        "Use Linux 6.12 or later, with Landlock enabled.",
    )


def _network() -> tuple[str, ...]:
    lacking = support.missing_for_gateway()
    if lacking is None:
        return OK, "pasta and nftables can filter any TCP or UDP program"
    return WEAKER, f"without {lacking}, a policy with one switch off gets only the proxy", support.gateway_fix(lacking)


def _tmux() -> tuple[str, ...]:
    tmux = programs.find("tmux")
    if tmux is None:
        return WEAKER, "not installed; shells and `isolate` work without it", support.install_hint("tmux")
    version = _version(tmux, "-V")
    return (OK, version) if support.version_in(version) >= (3, 2) else (WEAKER, version, "The plugin needs tmux 3.2.")
