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
from autoiso.launcher.tmux_pane import POPUP
from autoiso.project import programs

PLUGIN = f"{paths.PACKAGE}/tmux"
_ANSWER_SECONDS = 10
_SEGMENT = "#{E:@autoiso-segment}"
_FOLDER = "#{E:@autoiso-folder}"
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

# A binding, as list-keys prints it, that opens a default pane with no folder or in the current one.
_FLAGS = r"((?: -[bdfhvZa]+| -[lp] \"?\d+%?\"?)*)"
_CURRENT_PATH = r"( -c \"#\{pane_current_path\}\")?"
_OPENS_PANE = rf"(split-window|new-window){_FLAGS}{_CURRENT_PATH}{_FLAGS}"
_AS_COMMAND = rf"(?<= ){_OPENS_PANE}(?=$| \\;| ;| \}})"
_AS_STRING = rf'(?<="){_OPENS_PANE}(?=\\?")'  # a menu's item, before tmux 3.3
_QUOTED = r""""(?:[^"\\]|\\.)*"|'[^']*'"""
_WORD = rf"""{_QUOTED}|(?!\\?;|[{{}}])[^\s"']+"""
_FLAGS_WITH_VALUES = {"display-popup": "bcdehsStTwxy", "new-window": "ceFnt", "split-window": "ceFlpt"}
_GIVEN_A_COMMAND = rf"(?<= )(display-popup|new-window|split-window)((?: (?:{_WORD}))*)"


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
    return [f"set-option -g default-command {_quoted(_launcher())}", f"run-shell {_quoted(load_plugin)}"]


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["$\\]', r"\\\g<0>", text) + '"'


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
    for binding in run(server, "list-keys", "-T", "prefix"):
        if programs.own("autoiso") in binding or "@autoiso-popup" in binding:
            run(server, "unbind-key", shlex.split(binding)[3])
    # Without these, the segment and the split bindings expand to nothing.
    for name in ("@autoiso-segment", "@autoiso-split"):
        run(server, "set-option", "-gu", name)


def load(server: libtmux.Server) -> None:
    option = partial(_option, server)
    launcher = _launcher()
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
        window = ["new-window", "-c", _FOLDER, "-n", "NOT ISOLATED"]
        run(server, "bind-key", "-N", "Open a window on the host", key, *window, programs.own("autoiso"), "bypass")
    if key := option("@autoiso-menu-key"):
        items = [*(label, letter, f"#{{E:@autoiso-popup}} {action} #{{pane_id}}") for label, letter, action in _MENU]
        run(server, "bind-key", "-N", "Show autoiso's menu", key, "display-menu", "-T", "autoiso", *items)
    _rewrite_bindings(server, keeps_splits=option("@autoiso-splits") == "on")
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


def _follow_resurrect(server: libtmux.Server) -> None:
    """tmux-resurrect evaluates its hook with the saved file as the first argument."""
    name = "@resurrect-hook-post-save-layout"
    ours, theirs = f'{shlex.quote(programs.own("autoiso"))} resurrect "$1"; ', _option(server, name)
    if not theirs.startswith(ours):
        run(server, "set-option", "-g", name, ours + (theirs or ":"))


def _label_popups(server: libtmux.Server) -> None:
    """A popup has a title from 3.3. From 3.5 a command of one string is isolated, but an alias cannot count words."""
    version = support.version_in(run(server, "display-message", "-p", "#{version}")[0])
    if version >= (3, 3):
        warning = "NOT ISOLATED" if version < (3, 5) else "POSSIBLY NOT ISOLATED"
        labelled = "display-popup -T '#{?#{E:@autoiso-is-isolated},#[fg=red] " + warning + " ,}'"
        for index, name in ((73, "display-popup"), (74, "popup")):
            run(server, "set-option", "-s", f"command-alias[{index}]", f"{name}={labelled}")


def glob_escaped(path: str) -> str:
    return re.sub(r"[*?\[\\]", r"\\\g<0>", path)


def _rewrite_bindings(server: libtmux.Server, keeps_splits: bool) -> None:
    bindings = run(server, "list-keys")
    changed = [
        new for old in bindings if (new := _with_isolated_commands(_rebound(old) if keeps_splits else old)) != old
    ]
    notes = _notes(server)
    with tempfile.NamedTemporaryFile("w", prefix="autoiso-", suffix=".conf") as file:
        file.write("\n".join(changed) + "\n")
        file.flush()
        run(server, "source-file", glob_escaped(file.name))
    for key, note in notes.items() - _notes(server).items():
        run(server, "bind-key", "-N", note, key)


def _notes(server: libtmux.Server) -> dict[str, str]:
    """What `prefix ?` shows. Binding a key again drops it."""
    rows = (line.split(None, 1) for line in run(server, "list-keys", "-N", "-P", "", "-T", "prefix"))
    return {row[0]: row[1] for row in rows if len(row) == 2}


def _with_isolated_commands(binding: str) -> str:
    """tmux executes a command of several words directly, and before 3.5 gives a popup's to /bin/sh."""

    def replace(match: re.Match[str]) -> str:
        name, words = match[1], re.findall(_WORD, match[2])
        flags: list[str] = []
        while words and words[0].startswith("-"):
            count = 2 if words[0][-1] in _FLAGS_WITH_VALUES[name] else 1
            is_label = "@autoiso-is-isolated" in "".join(
                words[:count]
            )  # A reloaded binding has gone through the alias.
            flags, words = flags + ([] if is_label else words[:count]), words[count:]
        flags = [flag.replace("#{pane_current_path}", _FOLDER) for flag in flags]
        if not words:
            return " ".join([POPUP, *flags]) if name == "display-popup" else match[0]
        is_own = re.match(r"""["']?(?:exec )?\S*?(?:autoiso|isolate)\b""", words[0])
        if is_own or (len(words) == 1 and name != "display-popup"):
            return match[0].replace("#{pane_current_path}", _FOLDER, "".join(flags).count(_FOLDER))
        launcher = f"{_quoted(programs.own('auto-isolate'))} {'-c' if len(words) == 1 else '--'}"
        return " ".join([POPUP if name == "display-popup" else name, *flags, launcher, *words])

    # The other alternatives pass over quoted text, in which a command would need other quoting.
    return re.sub(rf"{_GIVEN_A_COMMAND}|{_QUOTED}", lambda match: replace(match) if match[1] else match[0], binding)


def _rebound(binding: str) -> str:
    is_menu = "display-menu" in binding

    def replace(match: re.Match[str]) -> str:
        name, before, current_path, after = match.groups("")
        if name == "new-window" and not current_path:
            return match[0]  # It opens in the session's folder, which no sandbox chose.
        command = f"{name}{before}{current_path.replace('#', '##')}{after} #{{E:@autoiso-split}}"
        # A menu expands its commands once more.
        return f"run-shell -C '{command.replace('#', '##') if is_menu else command}'"

    binding = re.sub(_AS_COMMAND, replace, binding)
    return re.sub(_AS_STRING, replace, binding) if is_menu else binding
