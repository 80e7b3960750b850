"""Rewriting the text of tmux's key bindings, so that what they open stays in the pane's project."""

import re

from autoiso.launcher.tmux_pane import POPUP
from autoiso.project import programs

FOLDER = "#{E:@autoiso-folder}"
# A binding, as list-keys prints it, that opens a default pane with no folder or in the current one.
_FLAGS = r"((?: -[bdfhvZa]+| -[lp] \"?\d+%?\"?)*)"
_CURRENT_PATH = r"( -c \"#\{pane_current_path\}\")?"
_OPENS_PANE = rf"(split-window|new-window){_FLAGS}{_CURRENT_PATH}{_FLAGS}"
_AS_COMMAND = rf"(?<= ){_OPENS_PANE}(?=$| \\;| ;| \}})"
_AS_STRING = rf'(?<="){_OPENS_PANE}(?=\\?")'  # a menu's item, before tmux 3.3
_QUOTED = r""""(?:[^"\\]|\\.)*"|'[^']*'"""
_WORD = rf"""{_QUOTED}|(?!\\?;|[{{}}])[^\s"']+"""
_FLAGS_WITH_VALUES = {
    "display-popup": "bcdehsStTwxy",
    "new-session": "cefFnstxy",
    "new-window": "ceFnt",
    "respawn-pane": "cet",
    "respawn-window": "cet",
    "split-window": "ceFlpt",
}
_GIVEN_A_COMMAND = rf"(?<= )({'|'.join(_FLAGS_WITH_VALUES)})((?: (?:{_WORD}))*)"


def quoted(text: str) -> str:
    return '"' + re.sub(r'["$\\]', r"\\\g<0>", text) + '"'


def with_isolated_commands(binding: str, has_titles: bool) -> str:
    """tmux executes a command of several words directly, and before 3.5 gives a popup's to /bin/sh."""

    def replace(match: re.Match[str]) -> str:
        name, words = match[1], re.findall(_WORD, match[2])
        flags: list[str] = []
        while words and words[0].startswith("-"):
            count = 2 if words[0][-1] in _FLAGS_WITH_VALUES[name] else 1
            # A reloaded binding has gone through the alias.
            is_label = "@autoiso-is-isolated" in "".join(words[:count])
            flags, words = flags + ([] if is_label else words[:count]), words[count:]
        if not words and name != "display-popup":
            return match[0]
        flags = [flag.replace("#{pane_current_path}", FOLDER) for flag in flags]
        is_own = words and re.match(r"""["']?(?:exec )?\S*?(?:autoiso|isolate)\b""", words[0])
        if not is_own and len(words) > (name != "display-popup"):
            words = [quoted(programs.own("auto-isolate")), "-c" if len(words) == 1 else "--", *words]
        if name != "display-popup":
            return " ".join([name, *flags, *words])
        # In another folder it runs on the host unless that is marked, which only the launcher can tell.
        may_be_on_host = FOLDER not in "".join(flags) or "autoiso outside" in " ".join(words)
        title = [popup_title("POSSIBLY NOT ISOLATED")] if has_titles and may_be_on_host else []
        return " ".join([POPUP, *title, *flags, *words])

    # The other alternatives pass over quoted text, in which a command would need other quoting.
    return re.sub(rf"{_GIVEN_A_COMMAND}|{_QUOTED}", lambda match: replace(match) if match[1] else match[0], binding)


def with_splits_in_project(binding: str) -> str:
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


def key_of(binding: str) -> str:
    """Its table and key."""
    found = re.match(r"bind-key +(?:-r +)?-T +(\S+) +(\S+)", binding)
    return " ".join(found.groups()) if found else ""


def is_ours(binding: str) -> bool:
    return any(sign in binding for sign in ("@autoiso-", programs.own("auto-isolate"), programs.own("autoiso")))


def popup_title(warning: str) -> str:
    """This flag shows the warning on a popup over an isolated pane."""
    return "-T '#{?#{E:@autoiso-is-isolated},#[fg=red] " + warning + " ,}'"
