"""git settings: which can run code, and merging two edits."""

import os
import re
from collections.abc import Callable

from autoiso.base import paths
from autoiso.project import resolve
from autoiso.project.git_config import Setting as Setting
from autoiso.project.git_config import by_key, split
from autoiso.project.git_config import serialize as serialize

_HOST = r"[A-Za-z0-9][\w.-]*"
_USER = r"(?:\w[\w.-]*@)?"
_PATH = r"[\w~/.][\w~/.+%@=,-]*"
NETWORK_URL = rf"(?:https://|ssh://{_USER}){_HOST}(?::\d+)?/{_PATH}|{_USER}{_HOST}:(?!//){_PATH}"
_OTHER_URL = rf"(?:https?|git)://(?:[\w.%:-]+@)?{_HOST}(?::\d+)?(?:/{_PATH})?"
_RISKY_SECTIONS = frozenset(
    "browser credential difftool filter gpg guitool hook http imap include includeif instaweb man mergetool pager "
    "protocol safe sendemail ssh tar trace2 uploadpack url".split()
)
_RISKY_VARIABLE = (
    r"askpass|browser|clean|cmd|command|directory|driver|editor|exec|external|filter|fsmonitor|helper|hook|"
    r"mergeoptions|octopus|pack\Z|pager|path|process|program|proxy|script|smudge|strategy|template|textconv|tool|"
    r"twohead|update|vcs|viewer"
)
# A value that is harmless for one key is a command for another, so each key has its own.
_PLAIN_VALUES = {
    r"(?:core|sequence)\.editor": r"n?vim?|nano|hx|micro|emacs|code --wait",
    r"core\.pager|pager\..*": r"less|more|cat|delta",
    r"(?:diff|merge)\.(?:gui)?tool": r"meld|n?vimdiff",
    r"credential\.(?:.*\.)?helper": r"cache|store",
    r"gpg\.format": r"ssh|openpgp",
    r"filter\.lfs\..*": r"git-lfs (?:clean|smudge) -- %f|git-lfs filter-process",
    r"submodule\..*\.update": r"checkout|merge|rebase|none",
    r"remote\..*\.partialclonefilter": r"blob:none|blob:limit=\w+|tree:\d+",
    r".*": r"true|false",  # These are harmless as commands too.
}
_PLAIN_ALIAS = r"(?:add|branch|checkout|commit|diff|log|restore|show|stash|status|switch)(?: (?!.*--ou).*)?"


def remotes(settings: list[Setting]) -> set[str]:
    return {split(key)[1] for key, _ in settings if key.startswith("remote.") and key.endswith(".url")}


def risky(settings: list[Setting], git_dir: str, is_swept: Callable[[str], bool]) -> list[Setting]:
    """Those that could make git run something, or use a repository that is not looked over."""
    named = remotes(settings)
    return [(key, value) for key, value in settings if _is_risky(key, value or "", named, git_dir, is_swept)]


def _is_risky(key: str, value: str, remotes: set[str], git_dir: str, is_swept: Callable[[str], bool]) -> bool:
    section, subsection, variable = split(key)
    if section == "alias":
        return not re.fullmatch(_PLAIN_ALIAS, value)
    if variable in ("url", "pushurl") and section in ("remote", "submodule"):
        real = paths.real(value)
        is_swept_clone = variable == "url" and real == os.path.normpath(value) and is_swept(real)
        is_local = value.startswith("/") and (is_swept_clone or not resolve.could_be_planted(real))
        return not (re.fullmatch(NETWORK_URL, value) or re.fullmatch(_OTHER_URL, value) or is_local)
    if key == "remote.pushdefault" or (section == "branch" and variable in ("remote", "pushremote")):
        return not (value == "." or value in remotes or re.fullmatch(NETWORK_URL, value))  # A path works here too.
    if key == "core.worktree":
        return not is_submodules_tree(value, git_dir)
    if section.startswith("include") or variable in ("hookspath", "path"):
        return True
    suspect = section in _RISKY_SECTIONS or re.search(_RISKY_VARIABLE, variable) or "customtransfer" in subsection
    is_plain = any(re.fullmatch(keys, key) and re.fullmatch(values, value) for keys, values in _PLAIN_VALUES.items())
    return bool(suspect) and (section in ("http", "url") or not is_plain)


def is_submodules_tree(value: str, git_dir: str) -> bool:
    """Whether a value of core.worktree stays in the superproject's work tree, as a submodule's does."""
    above, inside_git, _ = git_dir.partition("/.git/")
    tree = paths.real(os.path.join(git_dir, value))
    return bool(inside_git) and tree.startswith(f"{above}/") and ".git" not in tree[len(above) :].split("/")


def merge(base: list[Setting], host: list[Setting], private: list[Setting]) -> bytes:
    """The private config after the host's changes. Where both changed a key, the loser stays as a comment."""
    was, now, own = (by_key(settings) for settings in (base, host, private))
    changed = {key for key in was.keys() | now.keys() if was.get(key) != now.get(key)}
    kept = [setting for setting in private if setting[0] not in changed]
    lost = [(k, v) for k, v in private if k in changed and own[k] != was.get(k) and v not in now.get(k, ())]
    comments = b"".join(b"# " + line + b"\n" for line in serialize(lost).splitlines())
    return serialize(kept + [setting for setting in host if setting[0] in changed]) + comments
