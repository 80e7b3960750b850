"""The lines that load a shell's hook, and the file where they go."""

import glob
import os
import pwd
import shlex

import shellingham

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.host import installed_hooks
from autoiso.project import programs

SHELLS = ("bash", "zsh", "fish")
# Tools such as cron, make and sudo leave these in $SHELL or among our parents, whatever shell the person uses.
_UNINFORMATIVE = ("", "sh", "dash", "false", "nologin")


def check(shell: str) -> str:
    if shell not in SHELLS:
        raise Refusal(f'there is no hook for "{shell}"', f"Choose one of: {', '.join(SHELLS)}.")
    return shell


def in_use() -> list[str]:
    """The login shell and the shell that runs us, whether or not they have a hook."""
    names = dict.fromkeys([_login_shell(), _running_shell()])
    return [name for name in names if name not in _UNINFORMATIVE]


def _login_shell() -> str:
    name = os.path.basename(os.environ.get("SHELL", ""))
    if name not in _UNINFORMATIVE:
        return name
    try:
        return os.path.basename(pwd.getpwuid(os.getuid()).pw_shell)
    except KeyError:
        return ""


def _running_shell() -> str:
    try:
        return str(shellingham.detect_shell()[0])
    except shellingham.ShellDetectionFailure:
        return ""


def _zsh_folder() -> str:
    """Only zsh knows, since .zshenv is where people set ZDOTDIR, often without exporting it."""
    folder = os.environ.get("ZDOTDIR") or paths.home()
    if zsh := programs.find("zsh"):
        printed = programs.output([zsh, "-c", r'printf "\0%s" "${ZDOTDIR:-$HOME}"'], dict(os.environ)) or b""
        if b"\0" in printed:
            return os.fsdecode(printed.rpartition(b"\0")[2])
    return folder


def startup_file(shell: str) -> str:
    if shell == "zsh":
        return f"{_zsh_folder()}/.zshrc"
    return {
        "bash": f"{paths.home()}/.bashrc",
        "fish": f"{os.path.dirname(paths.config_dir())}/fish/config.fish",
    }[shell]


def config_files(shell: str) -> list[str]:
    """The user's files that every interactive shell reads, in any of which a hook may be loaded by hand."""
    main = startup_file(shell)
    folder = os.path.dirname(main)
    if shell == "zsh":
        return [main, f"{os.environ.get('ZDOTDIR') or paths.home()}/.zshenv"]
    if shell == "fish":
        return [main, *sorted(glob.glob(f"{glob.escape(folder)}/conf.d/*.fish"))]
    return [main]


def _fish_quote(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def hook_lines(shell: str, indicator: bool = False, lasting: bool = False) -> list[str]:
    """`lasting` lines go on working when the hook moves, as it does with a new version of Python."""
    hook = f"{paths.PACKAGE}/shell/hook.{shell}"
    settings = {"__autoiso_program": programs.own("autoiso")}
    if indicator:
        settings["__autoiso_indicate"] = "1"
    if shell == "fish":
        lines = [f"set -g {name} {_fish_quote(value)}" for name, value in settings.items()]
        load = f"source {_fish_quote(hook)}"
        if lasting:
            load = f"if test -r {_fish_quote(hook)}; {load}; else; $__autoiso_program hook fish | source; end"
    else:
        lines = [f"{name}={shlex.quote(value)}" for name, value in settings.items()]
        load = f". {shlex.quote(hook)}"
        if lasting:
            load = f'if [ -r {shlex.quote(hook)} ]; then {load}; else eval "$("$__autoiso_program" hook {shell})"; fi'
    return [*lines, load]


def bash_login_skips_bashrc() -> str | None:
    """The login file, if it does not read .bashrc. tmux starts login shells."""
    for name in (".bash_profile", ".bash_login", ".profile"):
        if os.path.isfile(path := f"{paths.home()}/{name}"):
            if installed_hooks.has_line(path, "^[^#]*bashrc"):
                return None
            return path
    return f"{paths.home()}/.profile"
