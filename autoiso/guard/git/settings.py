"""git settings: which can run code, which may be carried to the host, and merging two edits."""

import os
import re

from autoiso.base import paths
from autoiso.project import resolve
from autoiso.project.git_config import Setting as Setting
from autoiso.project.git_config import serialize as serialize
from autoiso.project.git_config import split

_HOST = r"[A-Za-z0-9][\w.-]*"
_USER = r"(?:\w[\w.-]*@)?"
_PATH = r"[\w~/.][\w~/.+%@=,-]*"
_NETWORK_URL = rf"(?:https://|ssh://{_USER}){_HOST}(?::\d+)?/{_PATH}|{_USER}{_HOST}:(?!//){_PATH}"
_OTHER_URL = rf"(?:https?|git)://(?:[\w.%:-]+@)?{_HOST}(?::\d+)?(?:/{_PATH})?"
_NAME = r"\w[\w./-]*"
_RISKY_SECTIONS = frozenset(
    "browser credential difftool filter gpg guitool hook http imap include includeif instaweb man mergetool pager "
    "protocol safe sendemail ssh tar trace2 uploadpack url".split()
)
_RISKY_VARIABLE = (
    r"askpass|browser|clean|cmd|command|directory|driver|editor|exec|external|filter|fsmonitor|helper|hook|"
    r"mergeoptions|octopus|pack\Z|pager|path|process|program|proxy|script|smudge|strategy|template|textconv|tool|"
    r"twohead|update|vcs|viewer"
)
# Values that name no file of a project, wherever they stand.
_PLAIN_VALUES = (
    r"(?i)true|false|yes|no|on|off|\d+|checkout|merge|rebase|none|blob:none|cache|store|ssh|openpgp|"
    r"n?vim?|nano|hx|micro|emacs|code --wait|less|more|cat|delta|meld|n?vimdiff|git-lfs (clean|smudge) -- %f|"
    r"git-lfs filter-process"
)
_PLAIN_ALIAS = r"(?:add|branch|checkout|commit|diff|log|restore|show|stash|status|switch)(?: (?!.*--ou).*)?"


def _remotes(settings: list[Setting]) -> set[str]:
    return {split(key)[1] for key, _ in settings if key.startswith("remote.") and key.endswith(".url")}


def risky(settings: list[Setting], git_dir: str) -> list[Setting]:
    """Those that could make git run something, or use a repository, of a sandbox's choice."""
    remotes = _remotes(settings)
    return [(key, value) for key, value in settings if _is_risky(key, value or "", remotes, git_dir)]


def _is_risky(key: str, value: str, remotes: set[str], git_dir: str) -> bool:
    section, subsection, variable = split(key)
    if section == "alias":
        return not re.fullmatch(_PLAIN_ALIAS, value)
    if variable in ("url", "pushurl") and section in ("remote", "submodule"):
        is_local = value.startswith("/") and not resolve.could_be_planted(paths.real(value))
        return not (re.fullmatch(_NETWORK_URL, value) or re.fullmatch(_OTHER_URL, value) or is_local)
    if key == "remote.pushdefault" or (section == "branch" and variable in ("remote", "pushremote")):
        return not (value == "." or value in remotes or re.fullmatch(_NETWORK_URL, value))  # A path works here too.
    if key == "core.worktree":  # As a submodule's is: it stays in the superproject.
        above, modules, _ = git_dir.partition("/.git/")
        return not (modules and os.path.normpath(os.path.join(git_dir, value)).startswith(f"{above}/"))
    if section.startswith("include") or variable in ("hookspath", "path"):
        return True
    suspect = section in _RISKY_SECTIONS or re.search(_RISKY_VARIABLE, variable) or "customtransfer" in subsection
    return bool(suspect) and (section in ("http", "url") or not re.fullmatch(_PLAIN_VALUES, value))


def to_carry(private: list[Setting], host: list[Setting]) -> list[Setting]:
    """New https and ssh remotes, and the tracking of remotes that the host then has."""
    known = {split(key)[1] for key, _ in host if key.startswith("remote.")}
    wanted = dict(private)
    carried: list[Setting] = []
    for name in sorted(_remotes(private) - known):
        url = wanted[f"remote.{name}.url"] or ""
        if re.fullmatch(_NAME, name) and re.fullmatch(_NETWORK_URL, url):
            carried += [(f"remote.{name}.url", url), (f"remote.{name}.fetch", f"+refs/heads/*:refs/remotes/{name}/*")]
    remotes, current = _remotes(host + carried), dict(host)
    for key, remote in wanted.items():
        section, branch, variable = split(key)
        merge = wanted.get(f"branch.{branch}.merge") or ""
        if (section, variable) == ("branch", "remote") and remote in remotes and re.fullmatch(r"refs/\S+", merge):
            carried += [s for s in ((key, remote), (f"branch.{branch}.merge", merge)) if current.get(s[0]) != s[1]]
    return carried


def merge(base: list[Setting], host: list[Setting], private: list[Setting]) -> bytes:
    """The private config after the host's changes. Where both changed a key, the loser stays as a comment."""
    was, now, own = (_by_key(settings) for settings in (base, host, private))
    changed = {key for key in was.keys() | now.keys() if was.get(key) != now.get(key)}
    kept = [setting for setting in private if setting[0] not in changed]
    lost = [(k, v) for k, v in private if k in changed and own[k] != was.get(k) and v not in now.get(k, ())]
    comments = b"".join(b"# " + line + b"\n" for line in serialize(lost).splitlines())
    return serialize(kept + [setting for setting in host if setting[0] in changed]) + comments


def _by_key(settings: list[Setting]) -> dict[str, list[str | None]]:
    grouped: dict[str, list[str | None]] = {}
    for key, value in settings:
        grouped.setdefault(key, []).append(value)
    return grouped
