"""Files in a work tree that programs on the host run unasked. They may change, but not unseen."""

import os
import re

from autoiso.base import paths
from autoiso.guard.git import tool
from autoiso.linux import entries
from autoiso.project import repository
from autoiso.state import reviews
from autoiso.state.journal import Journal
from autoiso.state.reviews import ReviewQueue

_LEFTHOOK = [
    f"{dot}lefthook{local}.{suffix}"
    for dot in ("", ".")
    for local in ("", "-local")
    for suffix in ("yml", "yaml", "toml", "json", "jsonc")
]
_MISE = ("config.toml", "config.local.toml", "conf.d")
# By the name at the top of a folder, and then what below it counts; "" is all of it.
NAMES = {
    **dict.fromkeys(
        [
            ".envrc",
            ".mise.toml",
            "mise.toml",
            "mise.local.toml",
            ".mise.local.toml",
            ".devcontainer.json",
            ".mcp.json",
            "opencode.json",
            "opencode.jsonc",
            ".nvim.lua",
            ".nvimrc",
            ".exrc",
            ".lazy.lua",
            ".dir-locals.el",
            ".husky",
            ".githooks",
            ".pre-commit-config.yaml",
            *_LEFTHOOK,
        ],
        ("",),
    ),
    "mise": _MISE,
    ".mise": _MISE,
    ".config": (
        "mise.toml",
        "mise.local.toml",
        *(f"mise/{name}" for name in _MISE),
        *(name for name in _LEFTHOOK if not name.startswith(".")),
    ),
    ".vscode": ("tasks.json", "settings.json", "launch.json", "mcp.json"),
    ".zed": ("tasks.json", "settings.json"),
    ".idea": ("startup.xml", "watcherTasks.xml", "runConfigurations"),
    ".devcontainer": ("devcontainer.json",),
    ".cargo": ("config.toml", "config"),
    ".claude": ("settings.json", "settings.local.json", "hooks", "skills", "commands", "agents"),
    ".codex": ("config.toml", "hooks.json"),
    ".cursor": ("mcp.json", "hooks.json"),
    ".gemini": ("settings.json",),
    ".github": ("hooks",),
    ".opencode": ("opencode.json", "plugin", "plugins"),
}
_SOURCES = r"""(?m)(?:^|[;&|]|\bthen)[ \t]*(?:source\w*|\.|dotenv\w*)[ \t]+["']?(?:\$\{?PWD\}?/)?([^\s"';&|)\0]+)"""
_IMPLIED = {
    "dotenv": (".env",),
    "use flake": ("flake.nix",),
    "use nix": ("shell.nix", "default.nix"),
}


def is_run(path: str) -> bool:
    """Whether a path within a project has one of those names."""
    parts = path.split("/")
    return any(
        not below or paths.is_within("/".join(parts[index + 1 :]), below)
        for index, name in enumerate(parts)
        for below in NAMES.get(name, ())
    )


class HostRun:
    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.reviews = ReviewQueue(journal.project)

    def learn(self, folders: set[str], others: list[str]) -> None:
        self.journal.host_run = {path: entries.read(path) for path in self._paths(folders, others)}

    def compare(self, folders: set[str], known: bool = True) -> None:
        """`known`: these folders were learnt, so a file that was not there then is new."""
        before = self.journal.host_run
        for path in self._paths(folders, []) | (before.keys() if known else set()):
            now = entries.read(path)
            if path not in before and not known:
                if now and not self.journal.predates(path) and not reviews.is_accepted(path, now):
                    self.reviews.changed(path, reviews.UNKNOWN, now)
            elif now != before.get(path) and not reviews.is_accepted(path, now):
                self.reviews.changed(path, before.get(path), now)
            before[path] = now

    def _paths(self, folders: set[str], others: list[str]) -> set[str]:
        waiting = list(others)
        for folder in folders:
            for name in [name for name in NAMES if os.access(f"{folder}/{name}", os.F_OK, follow_symlinks=False)]:
                waiting += [f"{folder}/{name}/{below}".rstrip("/") for below in NAMES[name]]
            waiting += self._hooks_in_work_tree(folder)
        found: set[str] = set()
        listed: set[str] = set()  # A folder that a listing returns is too deep to enter, so it counts as one file.
        while waiting and len(found) < entries.MAX_LISTED * 10:
            path = waiting.pop()
            if not os.path.lexists(path):
                continue
            # A link counts, and so does what it leads to.
            named = f"{paths.real(os.path.dirname(path))}/{os.path.basename(path)}"
            for each in {named, paths.real(path)} - found:
                if not self.journal.is_writable(each):
                    continue
                if os.path.isdir(each) and not os.path.islink(each) and each not in listed:
                    inner = set(entries.listing(each)) - found
                    listed |= inner
                    waiting += inner
                else:
                    found.add(each)
                    if path.endswith("/.envrc"):
                        waiting += _sourced(each, set())
        return found

    def _hooks_in_work_tree(self, root: str) -> list[str]:
        git_dir = repository.git_dir(root) if root in self.journal.roots else None
        if git_dir is None:
            return []
        git_dir = repository.worktree_common_dir(root) or git_dir
        known = self.journal.git_files
        linked = [p for p, e in known.items() if e.kind == entries.LINK and paths.is_within(p, f"{git_dir}/hooks")]
        configured = list(map(paths.real, tool.named_paths(known.get(f"{git_dir}/config"), "core.hookspath", root)))
        return [paths.real(path) for path in linked] + configured


def _sourced(script: str, seen: set[str], folder: str = "") -> list[str]:
    """What an .envrc reads, and what those files read in turn."""
    entry = entries.read(script) if script not in seen and len(seen) < 100 else None
    if entry is None or not entry.is_regular:
        return []
    seen.add(script)
    folder = folder or os.path.dirname(script)
    names = re.findall(_SOURCES, entry.content)
    names += [*implied for word, implied in _IMPLIED.items() if word in entry.content]
    named = [os.path.normpath(os.path.join(folder, name)) for name in names[:100]]
    named = [f"{path}/.envrc" if os.path.isdir(path) else path for path in named]
    return named + [*_sourced(paths.real(path), seen, folder) for path in named]
