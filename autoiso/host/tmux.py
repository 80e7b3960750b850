"""Loading the plugin into a tmux server."""

import os
import re
import shlex
import tempfile
from functools import partial

import libtmux
from libtmux.exc import TmuxCommandTimeout

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.bubblewrap import support
from autoiso.host import tmux_bindings
from autoiso.host.tmux_bindings import quoted
from autoiso.project import programs

PLUGIN = f"{paths.PACKAGE}/tmux"
_ANSWER_SECONDS = 10
_SEGMENT = "#{E:@autoiso-segment}"
_RESURRECT_HOOK = "@resurrect-hook-post-save-layout"
_SEGMENT_WIDTH = 44
_MENU = (
    ("Status", "s", "status"),
    ("Show what has changed", "d", "diff"),
    ("Undo", "u", "undo"),
    ("Restart this pane", "r", "restart-pane"),
    ("Isolate this pane", "i", "on-pane"),
    ("Turn this pane off", "o", "off-pane"),
    ("Restart the project's panes", "R", "restart"),
    ("Turn the project on", "I", "on"),
    ("Turn the project off", "O", "off"),
    ("Stop the project's sandboxes", "X", "stop"),
)


def current_server() -> libtmux.Server:
    """The server of the pane or script that we run in, or else the default one."""
    socket = os.environ.get("TMUX", "").rsplit(",", 2)[0]
    return libtmux.Server(socket_path=socket or None, tmux_bin=programs.require("tmux"), timeout=_ANSWER_SECONDS)


def run(server: libtmux.Server, *command: str) -> list[str]:
    try:
        result = server.cmd(*command)
    except TmuxCommandTimeout:
        cause = f"tmux {command[0]}: no answer within {_ANSWER_SECONDS} seconds"
        raise Refusal(cause, "See whether the tmux server is stopped or stuck, and try again.") from None
    if result.returncode:
        raise Refusal(f"tmux {command[0]}: {' '.join(result.stderr + result.stdout)}", "Run `autoiso doctor`.")
    return result.stdout


def config_files() -> list[str]:
    """In the order that tmux reads them."""
    folders = dict.fromkeys([os.path.dirname(paths.config_dir()), f"{paths.home()}/.config"])
    return [f"{paths.home()}/.tmux.conf", *(f"{folder}/tmux/tmux.conf" for folder in folders)]


def config_file() -> str:
    """The last file that tmux reads, since the plugin must load after the user's own bindings."""
    for path in reversed(config_files()):
        if os.path.exists(path):
            return path
    return config_files()[0]


def config_lines() -> list[str]:
    """default-command is set here too, so that a broken install opens no ordinary shell."""

    load_plugin = shlex.quote(programs.own("autoiso")).replace("#", "##") + " tmux"
    return [f"set-option -g default-command {quoted(_launcher())}", f"run-shell {quoted(load_plugin)}"]


def _launcher() -> str:
    return shlex.quote(programs.own("auto-isolate"))


def _option(server: libtmux.Server, name: str) -> str:
    return "\n".join(run(server, "show-option", "-gqv", name))


def unload(server: libtmux.Server) -> None:
    if "auto-isolate" in _option(server, "default-command"):
        run(server, "set-option", "-gu", "default-command")
    if _option(server, "default-shell") == programs.own("auto-isolate"):
        run(server, "set-option", "-g", "default-shell", _option(server, "@autoiso-shell"))
    run(server, "set-hook", "-gu", "after-set-option[73]")
    run(server, "set-environment", "-gu", "AUTOISO_DIRECT")
    for index in (73, 74):
        run(server, "set-option", "-su", f"command-alias[{index}]")
    _restore_bindings(server)
    if (hook := _option(server, _RESURRECT_HOOK)).startswith(ours := _resurrect_command()):
        run(server, "set-option", "-g", _RESURRECT_HOOK, hook.removeprefix(ours))
    # Without these, the segment and any binding that the person has written with them expand to nothing.
    for name in ("@autoiso-segment", "@autoiso-split"):
        run(server, "set-option", "-gu", name)


def load(server: libtmux.Server) -> None:
    option = partial(_option, server)
    launcher, bindings = _launcher(), run(server, "list-keys")
    # tmux runs a window's command through its default-shell, which is the one way to come before that command.
    if (shell := option("default-shell")) != programs.own("auto-isolate"):
        run(server, "set-option", "-g", "@autoiso-shell", shell)
        run(server, "set-environment", "-g", "AUTOISO_SHELL", shell)
        run(server, "set-option", "-g", "default-shell", programs.own("auto-isolate"))
    run(server, "set-option", "-g", "default-command", launcher)
    # A server that was started from another's pane would pass that pane's id to popups, whose launchers label it.
    run(server, "set-environment", "-gu", "TMUX_PANE")
    _follow_resurrect(server)
    run(server, "set-option", "-g", "@autoiso-program", programs.own("autoiso"))
    run(server, "source-file", glob_escaped(f"{PLUGIN}/formats.conf"))
    if key := option("@autoiso-bypass-key"):
        window = ["new-window", "-c", tmux_bindings.FOLDER, "-n", "NOT ISOLATED"]
        run(server, "bind-key", "-N", "Open a window on the host", key, *window, programs.own("autoiso"), "bypass")
    if key := option("@autoiso-menu-key"):
        items = [*(label, letter, f"#{{E:@autoiso-popup}} {action} #{{pane_id}}") for label, letter, action in _MENU]
        run(server, "bind-key", "-N", "Show autoiso's menu", key, "display-menu", "-T", "autoiso", *items)
    _rewrite_bindings(server, bindings, keeps_splits=option("@autoiso-splits") == "on")
    _label_popups(server)
    side = option("@autoiso-status")
    if side in ("left", "right") and "@autoiso-segment" not in option("status-left") + option("status-right"):
        line, length = f"status-{side}", f"status-{side}-length"
        if side == "left":
            run(server, "set-option", "-ga", line, _SEGMENT)
        else:
            run(server, "set-option", "-gF", line, f"#{_SEGMENT}#{{{line}}}")
        if int(option(length)):
            run(server, "set-option", "-g", length, str(int(option(length)) + _SEGMENT_WIDTH))


def _resurrect_command() -> str:
    """tmux-resurrect evaluates its hook with the saved file as the first argument."""
    return f'{shlex.quote(programs.own("autoiso"))} resurrect "$1"; '


def _follow_resurrect(server: libtmux.Server) -> None:
    ours, theirs = _resurrect_command(), _option(server, _RESURRECT_HOOK)
    if not theirs.startswith(ours):
        run(server, "set-option", "-g", _RESURRECT_HOOK, ours + (theirs or ":"))


def _version(server: libtmux.Server) -> tuple[int, ...]:
    return support.version_in(run(server, "display-message", "-p", "#{version}")[0])


def _label_popups(server: libtmux.Server) -> None:
    """A popup has a title from 3.3. From 3.5 a command of one string is isolated, but an alias cannot count words."""
    if (version := _version(server)) >= (3, 3):
        warning = "NOT ISOLATED" if version < (3, 5) else "POSSIBLY NOT ISOLATED"
        labelled = f"display-popup {tmux_bindings.popup_title(warning)}"
        for index, name in ((73, "display-popup"), (74, "popup")):
            run(server, "set-option", "-s", f"command-alias[{index}]", f"{name}={labelled}")


def glob_escaped(path: str) -> str:
    return re.sub(r"[*?\[\\]", r"\\\g<0>", path)


def _rewrite_bindings(server: libtmux.Server, before_loading: list[str], keeps_splits: bool) -> None:
    """What a key was bound to before is kept in an option, for `unload`."""
    has_titles = _version(server) >= (3, 3)
    originals = {tmux_bindings.key_of(each): each for each in before_loading if not tmux_bindings.is_ours(each)}
    commands = []
    for old in run(server, "list-keys"):
        new = tmux_bindings.with_splits_in_project(old) if keeps_splits else old
        if (new := tmux_bindings.with_isolated_commands(new, has_titles)) != old:
            commands.append(new)
        if tmux_bindings.is_ours(new) and (original := originals.get(tmux_bindings.key_of(old))):
            commands.append(f"set-option -g {_option_for_original(old)} {quoted(original)}")
    _bind(server, commands)


def _restore_bindings(server: libtmux.Server) -> None:
    commands = []
    for binding in filter(tmux_bindings.is_ours, run(server, "list-keys")):
        if original := _option(server, name := _option_for_original(binding)):
            commands += [original, f"set-option -gu {name}"]
        elif f"{programs.own('autoiso')} bypass" in binding or "@autoiso-popup" in binding:
            commands.append(f"unbind-key -T {tmux_bindings.key_of(binding)}")
    _bind(server, commands)


def _option_for_original(binding: str) -> str:
    return f"@autoiso-original-{paths.digest(tmux_bindings.key_of(binding))}"


def _bind(server: libtmux.Server, commands: list[str]) -> None:
    notes = _notes(server)
    with tempfile.NamedTemporaryFile("w", prefix="autoiso-", suffix=".conf") as file:
        file.write("\n".join(commands) + "\n")
        file.flush()
        run(server, "source-file", glob_escaped(file.name))
    still_bound = set(map(tmux_bindings.key_of, run(server, "list-keys", "-T", "prefix")))
    for key, note in notes.items() - _notes(server).items():
        if not still_bound.isdisjoint(f"prefix {each}" for each in (key, f"\\{key}")):
            run(server, "bind-key", "-N", note, key)


def _notes(server: libtmux.Server) -> dict[str, str]:
    """What `prefix ?` shows. Binding a key again drops it."""
    rows = (line.split(None, 1) for line in run(server, "list-keys", "-N", "-P", "", "-T", "prefix"))
    return {row[0]: row[1] for row in rows if len(row) == 2}
