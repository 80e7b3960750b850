"""The lines that load a shell's hook, and the file where they go."""

import os
import shlex

import shellingham

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.project import programs

SHELLS = ("bash", "zsh", "fish")


def check(shell: str) -> str:
    if shell not in SHELLS:
        raise Refusal(f'there is no hook for "{shell}"', f"Choose one of: {', '.join(SHELLS)}.")
    return shell


def detect() -> str | None:
    """The shell that runs us, or else the login shell."""
    try:
        running = shellingham.detect_shell()[0]
    except shellingham.ShellDetectionFailure:
        running = None
    return next((name for name in (running, os.path.basename(os.environ.get("SHELL", ""))) if name in SHELLS), None)


def startup_file(shell: str) -> str:
    return {
        "bash": f"{paths.home()}/.bashrc",
        "zsh": f"{os.environ.get('ZDOTDIR') or paths.home()}/.zshrc",
        "fish": f"{os.path.dirname(paths.config_dir())}/fish/config.fish",
    }[shell]


def _fish_quote(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def hook_lines(shell: str, indicator: bool = False, lasting: bool = False) -> list[str]:
    """`lasting` lines go on working when the hook moves, as it does with a new version of Python."""
    quote = _fish_quote if shell == "fish" else shlex.quote
    hook = quote(f"{paths.PACKAGE}/shell/hook.{shell}")
    settings = {"__autoiso_program": quote(programs.own("autoiso"))} | (
        {"__autoiso_indicate": "1"} if indicator else {}
    )
    if shell == "fish":
        load = f"if test -r {hook}; source {hook}; else; $__autoiso_program hook fish | source; end"
        return [*(f"set -g {name} {value}" for name, value in settings.items()), load if lasting else f"source {hook}"]
    load = f'if [ -r {hook} ]; then . {hook}; else eval "$("$__autoiso_program" hook {shell})"; fi'
    return [*(f"{name}={value}" for name, value in settings.items()), load if lasting else f". {hook}"]


def bash_login_skips_bashrc() -> str | None:
    """The login file, if it does not read .bashrc. tmux starts login shells."""
    for name in (".bash_profile", ".bash_login", ".profile"):
        if os.path.isfile(path := f"{paths.home()}/{name}"):
            with open(path, "rb") as file:
                return None if b"bashrc" in file.read() else path
    return f"{paths.home()}/.profile"
