"""The user's settings inside: read-only, links followed one by one, literal secrets blanked."""

import os
import re
import stat
from collections.abc import Iterable

from autoiso.base import files, paths
from autoiso.base.cache import Cache
from autoiso.base.errors import Refusal
from autoiso.bubblewrap.view import Ambient, Kind, Mount, View
from autoiso.linux import walk
from autoiso.plan.redact import redact
from autoiso.policy import expand
from autoiso.project import links, once_writable, resolve
from autoiso.project.links import Trail
from autoiso.state.tickets import Inputs, code_stamp

MAX_ENTRIES = 5000
_MAX_SCRIPT = 1 << 16
# What programs keep beside their settings, and that tells of other projects or holds a login.
_NOT_SETTINGS = (
    r"(?i)\.git|\.?(?:\w+_)?hist(?:ory|file)|\.zhistory|\.zcompdump.*|\.?(?:zsh_)?sessions?|\.?viminfo|\.netrwhist"
    r"|\.?(?:undo|swa?p|backup|tmp|view|cache)(?:s|dir|files?)?|.*\.zwc|\.?(?:git-)?credentials"
)
_PATH_WORD = r"""["']?((?:~|\$\{?[A-Z_]+)[^\s"';&|)]*"?[^\s"';&|)]*|/[^\s"';&|)]+)"""
_SOURCED = rf"(?m)(?:^|[;&|{{]|\b(?:then|else|and|do))[ \t]*\\?(?:source|\.)[ \t]+{_PATH_WORD}"
_GIT_NAMED = r'(?mi)^[ \t]*(?:path|excludesfile|attributesfile|template|hookspath)[ \t]*=[ \t]*"?([^"#;\r\n]*[^"#;\s])'
_HISTORY = rf"\bHISTFILE={_PATH_WORD}"


class Dotfiles:
    def __init__(self, view: View, inputs: Inputs, tools: Iterable[str], seeds: Iterable[str]) -> None:
        self.view = view
        self.inputs = inputs
        # Plugins are not scanned, and seeds are copied instead.
        self.skipped = {links.follow(path).real for path in tools} | {links.in_real_folder(path) for path in seeds}
        self.cache = Cache("dotfiles", code_stamp())
        self.seen: set[str] = set()
        self.stand_ins: dict[str, bytes] = {}  # These are by the path where each appears.
        self.folders: list[str] = []  # These are made in the private home.
        self.in_writable: list[str] = []  # These settings of the host's lie where the sandbox can write.
        self.notices: list[str] = []

    def add(self, path: str, is_git_config: bool = False, whole: bool = False) -> None:
        """A folder is shown entry by entry, so that programs can save beside them, unless `whole`."""
        trail = links.follow(path)
        if not trail.status or not self._may_follow(trail):
            return
        self.view.add_links(trail, Ambient.DOTFILE)
        holder = self.view.at(trail.real)
        if holder.kind == Kind.WRITABLE:
            self.in_writable.append(trail.real)
        if trail.real in self.seen or holder.kind == Kind.WRITABLE or holder.origin == Ambient.SYSTEM:
            return
        self.seen.add(trail.real)
        if stat.S_ISREG(trail.status.st_mode):
            self._add_file(path, trail, is_git_config or path.endswith(("/.gitconfig", "/git/config")))
        elif stat.S_ISDIR(trail.status.st_mode) and not paths.is_within(paths.home(), trail.real):
            self._add_folder(trail, whole)

    def blank_scripts(self, folder: str) -> None:
        """People keep tokens in their own scripts too."""
        real = links.follow(folder).real
        for name in files.names(real) if self.view.at(real).origin == Ambient.TOOLCHAIN else ():
            content = files.try_read(f"{real}/{name}", _MAX_SCRIPT, follow=False)
            if content and (blanked := self._scan(content, f"{real}/{name}")[0]) is not None:
                self.stand_ins[f"{real}/{name}"] = blanked

    def _may_follow(self, trail: Trail) -> bool:
        """A sandbox that holds the user's dotfiles repository must not point a link at a key."""
        link = trail.planted_link()
        if link and not _same_project(link, trail.real):
            notice = f"{paths.shorten(link)} is left out: a sandbox could have planted that link"
            self.notices.append(f"{notice}. {once_writable.way_back(link)}")
            return False
        return True

    def _add_folder(self, trail: Trail, whole: bool) -> None:
        entries = _entries(trail.real, self.skipped, MAX_ENTRIES)
        if entries is None:
            self.notices.append(f"{paths.shorten(trail.real)} is left out: it has over {MAX_ENTRIES:,} files to check")
            return
        if whole:
            self.view.offer(trail, Ambient.DOTFILE)
        elif not self.view.shows_host(trail.real):
            self.folders.append(trail.real)
        for path, is_folder in entries:
            if re.fullmatch(_NOT_SETTINGS, os.path.basename(path)):
                self._leave_out(path, is_folder)
            elif is_folder:
                self.view.offer(links.follow(path), Ambient.DOTFILE)
            else:
                self.add(path, whole=True)

    def _leave_out(self, path: str, is_folder: bool) -> None:
        if not self.view.shows_host(path):
            if is_folder and not path.endswith("/.git"):
                self.folders.append(path)
        elif is_folder:
            self.view.add(Mount(Kind.PARENTS, path, "not a setting"))
        elif not os.path.islink(path):
            self.stand_ins[path] = b""

    def _add_file(self, path: str, trail: Trail, is_git_config: bool) -> None:
        try:
            content = files.read(trail.real, follow=False) or b""
        except Refusal:
            if trail.status and trail.status.st_size > files.MAX_SIZE and os.access(trail.real, os.X_OK):
                self.view.offer(trail, Ambient.DOTFILE)  # It is a program, and no setting.
            elif self.view.shows_host(trail.real):
                self.stand_ins[trail.real] = b""
            return
        blanked, included, histories = self._scan(content, "/git/config" if is_git_config else path)
        if blanked is None:
            self.view.offer(trail, Ambient.DOTFILE)
        else:
            self.stand_ins[trail.real] = blanked
        # What it includes would otherwise be an error inside.
        for named in filter(None, (self._expand(word, path) for word in included)):
            if _may_name(path, trail.real, named):
                self.add(named, is_git_config, whole=True)
        self.folders += map(os.path.dirname, filter(None, (self._expand(word, path) for word in histories)))

    def _scan(self, content: bytes, path: str) -> tuple[bytes | None, list[str], list[str]]:
        """The content with secrets blanked, if it has any; the files that it includes; its history files."""

        def scan() -> tuple[bytes | None, list[str], list[str]]:
            blanked = redact(content, path)
            text = os.fsdecode(blanked) if b"\0" not in content else ""
            included = re.findall(_GIT_NAMED if path == "/git/config" else _SOURCED, text)
            return None if blanked == content else blanked, included, re.findall(_HISTORY, text)

        scanned: tuple[bytes | None, list[str], list[str]] = self.cache.get(os.fsencode(f"{path}\0") + content, scan)
        return scanned

    def _expand(self, word: str, file: str) -> str | None:
        try:
            return expand.absolute(word.replace('"', ""), os.path.dirname(file), self.inputs)
        except expand.Unset:
            return None


def _may_name(path: str, real: str, named: str) -> bool:
    """A file that a sandbox can write may include only its project's files, or its own `.local` twin."""
    is_twin = named.startswith(path) and "/" not in named[len(path) :]
    return is_twin or not resolve.could_be_planted(real) or _same_project(real, links.follow(named).real)


def _same_project(path: str, other: str) -> bool:
    project = resolve.locate(os.path.dirname(path)).project
    return bool(project) and paths.is_within(other, project)


def _entries(top: str, skipped: set[str], limit: int) -> list[tuple[str, bool]] | None:
    """Each path under `top`, parents first, and whether it is a folder. None if there are too many."""
    found: list[tuple[str, bool]] = []
    try:
        for folder in walk.walk(top, limit):
            for name, is_folder in sorted(folder.entries.items()):
                path = f"{folder.path}/{name}"
                if path not in skipped:
                    found.append((path, is_folder))
                if is_folder and (path in skipped or re.fullmatch(_NOT_SETTINGS, name)):
                    del folder.entries[name]
    except walk.TooLarge:
        return None
    return found
