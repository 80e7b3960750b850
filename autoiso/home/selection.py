"""The host's files that are chosen to come along. A setting is copied, and a tool is mounted."""

import os
import stat
from collections.abc import Callable, Iterator
from typing import NamedTuple

from autoiso.base import paths
from autoiso.bubblewrap.view import Ambient, Kind, View
from autoiso.home import private_data, trees
from autoiso.home.stamps import Stamps
from autoiso.linux import walk
from autoiso.linux.folders import HeldFolder
from autoiso.project import links, once_writable, resolve
from autoiso.project.links import Trail

MAX_ENTRIES = 20_000
MAX_TEXT = 8 << 20
_MAX_COPIED_BINARY = 256 << 10
STATE = "it is a program's memory, and no setting"
_CREDENTIAL = "it looks like a credential"


class Setting(NamedTuple):
    name: str  # Its format is known by this path.
    content: bytes | None  # It is None for a large program, which is mounted.
    mode: int
    is_verbatim: bool  # It is not searched for secrets.


class Selection:
    """Every path that it keeps is a real one."""

    def __init__(self, view: View, is_denied: Callable[[str], bool]) -> None:
        self.view = view
        self.is_denied = is_denied
        self.stamps = Stamps()
        self.root = HeldFolder(os.open("/", os.O_PATH))
        self.settings: dict[str, Setting] = {}
        self.unread: list[str] = []  # What these settings name has not been added yet.
        self.trees: set[str] = set()
        self.tools: set[str] = set()
        self.links: dict[str, str] = {}
        self.folders: set[str] = set()
        self.denied: set[str] = set()
        self.entered: dict[str, str] = {}  # This says why each file or folder was chosen.
        self.clones: set[str] = set()  # These plugins keep their .git, unless they hold a secret.
        self.by_environment: set[str] = set()
        self.installations: set[str] = set()
        self.left_out: dict[str, str] = {}
        self.in_writable: list[str] = []  # These settings of the host's lie where the sandbox can write.
        self.histories: dict[str, str] = {}  # By shell, this is where it keeps its history.
        self.notices: list[str] = []

    def reach(self, path: str, is_listed: bool = False) -> Trail | None:
        """Returns None if there is nothing to add. Only a profile can list a path in a store of secrets."""
        self.stamps.note_with_links(path)
        trail = links.follow(path)
        if not trail.status or not self._may_follow(trail):
            return None
        is_folder = stat.S_ISDIR(trail.status.st_mode)
        if not (is_folder or stat.S_ISREG(trail.status.st_mode)) or paths.is_within(paths.home(), trail.real):
            return None
        if not is_listed and private_data.is_in_store(trail.real):
            self.left_out[trail.real] = "it lies in a store of secrets"
            return None
        self.links |= trail.links
        holder = self.view.at(trail.real)
        if holder.kind == Kind.WRITABLE:
            self.in_writable.append(trail.real)
        elif self.is_denied(trail.real):
            self.denied.add(trail.real)
        elif holder.origin not in (Ambient.SYSTEM, Ambient.CODE) and holder.kind not in (Kind.PROC, Kind.DEV):
            return trail
        return None

    def _may_follow(self, trail: Trail) -> bool:
        """A sandbox that holds the user's dotfiles repository must not point a link at a key."""
        link = trail.planted_link()
        if link and not is_same_project(link, trail.real):
            notice = f"{paths.shorten(link)} is left out: a sandbox could have planted that link"
            self.notices.append(f"{notice}. {once_writable.way_back(link)}")
            return False
        return True

    def is_in_tool(self, real: str) -> bool:
        return not self.tools.isdisjoint(paths.lineage(real))

    def add_setting(self, path: str, reason: str, name: str = "", is_listed: bool = False) -> None:
        """A file or a folder that is searched for secrets."""
        if not (trail := self.reach(path, is_listed)):
            return
        if not os.path.isdir(trail.real):
            self.entered.setdefault(trail.real, reason)
            self.add_file(trail.real, name or path)
        elif is_listed or not private_data.is_general(trail.real):
            self.entered.setdefault(trail.real, reason)
            self._add_tree(trail.real)

    def add_tool(self, path: str, reason: str, is_listed: bool = False) -> None:
        """A file or a folder that comes as it is."""
        if trail := self.reach(path, is_listed):
            self.entered.setdefault(trail.real, reason)
            if os.path.isdir(trail.real):
                self.tools.add(trail.real)
            else:
                self.add_file(trail.real, path, is_verbatim=True)

    def add_by_size(self, path: str, reason: str) -> None:
        """A folder that is small enough is searched, since it may be the person's own work."""
        trail = self.reach(path)
        if trail is None or self.is_in_tool(trail.real):
            return
        if not os.path.isdir(trail.real) or trees.is_small(trail.real):
            self.add_setting(path, reason)
            self.note_clone(trail.real)
        else:
            self.add_package(trail.real, reason)

    def note_clone(self, folder: str) -> None:
        """Its manager needs the history to update it. One that was cloned over ssh may be the person's own."""
        config = f"{folder}/.git/config"
        if b"url = https://" in self.root.read(config):
            self.add_file(config, config)
            self.clones.add(folder)

    def add_package(self, real: str, reason: str) -> None:
        """A tool whose top may hold a login, as an extension's `.env` does."""
        self.add_tool(real, reason)
        if real in self.tools:
            self.stamps.note(real)
            for name in trees.names(real):
                if not os.path.isdir(f"{real}/{name}") and private_data.is_credential(name, b""):
                    self.left_out[f"{real}/{name}"] = _CREDENTIAL
            if os.path.isfile(f"{real}/.git/config"):
                self.add_setting(f"{real}/.git/config", reason)

    def add_file(self, real: str, name: str, is_verbatim: bool = False, may_be_credential: bool = False) -> None:
        if real in self.settings:
            return
        self.stamps.note(real)
        try:
            with open(self.root.open(real, os.O_RDONLY), "rb", buffering=0) as file:
                found = os.fstat(file.fileno())
                if not stat.S_ISREG(found.st_mode):
                    return
                content = file.read(min(found.st_size + 1, _MAX_COPIED_BINARY + 1))
                is_mounted = found.st_size > _MAX_COPIED_BINARY and (is_verbatim or b"\0" in content)
                if len(content) < found.st_size <= MAX_TEXT and not is_mounted:
                    content += file.readall()
        except OSError as error:
            self.left_out[real] = f"it cannot be read: {error.strerror}"
            return
        if may_be_credential and (
            private_data.is_credential(os.path.basename(real), content) or content[:6] == b"SQLite"
        ):
            self.left_out[real] = _CREDENTIAL
        elif found.st_size > MAX_TEXT and not is_mounted:
            self.left_out[real] = f"it has over {MAX_TEXT >> 20} MiB to search for secrets"
        else:
            self.left_out.pop(real, None)
            self.settings[real] = Setting(
                name, None if is_mounted else content, found.st_mode & 0o755 | 0o600, is_verbatim
            )
            self.unread += [] if is_verbatim or is_mounted else [real]

    def _add_tree(self, top: str) -> None:
        if top in self.trees or top in self.folders:
            return
        self.trees.add(top)
        try:
            listed = list(self._walk(top))
        except walk.TooLarge:
            self.left_out[top] = f"it has over {MAX_ENTRIES:,} files to search for secrets"
            self.notices.append(f"{paths.shorten(top)} is left out: {self.left_out[top]}")
            return
        for path in listed:
            if os.path.islink(path):
                self._add_link_in_tree(path, top)
            else:
                self.add_file(path, path, may_be_credential=True)

    def _add_link_in_tree(self, path: str, top: str) -> None:
        trail = self.reach(path)
        if trail and os.path.isdir(trail.real):
            self.add_by_size(path, f"linked from {paths.shorten(top)}")
        elif trail:
            self.add_file(trail.real, path, may_be_credential=True)

    def _walk(self, top: str) -> Iterator[str]:
        """Yields the files and links that are settings."""
        for folder in walk.walk(top, MAX_ENTRIES, before_listing=self.stamps.note):
            self.folders.add(folder.path)
            for name, is_folder in list(folder.entries.items()):
                path = f"{folder.path}/{name}"
                if not self._is_setting(path, is_folder):
                    del folder.entries[name]
                elif not is_folder:
                    yield path

    def _is_setting(self, path: str, is_folder: bool) -> bool:
        name = os.path.basename(path)
        if self.is_denied(path):
            self.denied.add(path)
        elif private_data.is_state(name) and not trees.is_code(path, is_folder):
            self.left_out[path] = STATE
            self.folders |= {path} if is_folder and name != ".git" else set()
        elif not is_folder:
            return True
        elif private_data.is_folder_of_credentials(name) or private_data.is_in_store(path):
            self.left_out[path] = _CREDENTIAL
        elif name in ("node_modules", ".venv") or (os.path.lexists(f"{path}/.git") and not trees.is_small(path)):
            self.add_package(path, "a plugin")
        elif path not in self.tools:
            self.note_clone(path)
            return True
        return False


def is_same_project(path: str, other: str) -> bool:
    project = resolve.locate(os.path.dirname(path)).project
    return bool(project) and paths.is_within(other, project)
