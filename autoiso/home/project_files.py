"""What programs remember of this project, and of no other: approvals, conversations and an agent's state."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property

from autoiso.base import files, paths
from autoiso.home import keyrings
from autoiso.home.contents import Contents, Copy, claude_state_file
from autoiso.home.copies import Copies
from autoiso.linux import walk
from autoiso.policy.model import Policy
from autoiso.project import links
from autoiso.rules.keys import Key
from autoiso.state.private_files import MAX_SIZE, PrivateFile
from autoiso.state.tickets import stamp_of
lazy from autoiso.home import screening
lazy from autoiso.home.secrets import blanking

# Only these keys of Claude Code's state come. The others are the account and what it knows of other projects.
_CLAUDE_STATE = (
    "hasCompletedOnboarding lastOnboardingVersion lastReleaseNotesSeen theme editorMode verbose preferredNotifChannel "
    "autoCompactEnabled autoUpdates installMethod shiftEnterKeyBindingInstalled mcpServers"
).split()
_CLAUDE_PROJECT_STATE = (
    "mcpServers allowedTools enabledMcpjsonServers disabledMcpjsonServers disabledMcpServers hasTrustDialogAccepted "
    "hasCompletedProjectOnboarding hasClaudeMdExternalIncludesApproved hasClaudeMdExternalIncludesWarningShown"
).split()
_WORKING_FOLDER = re.compile(rb'"cwd": ?("(?:[^"\\]|\\.)*")')
_HEAD_SIZE = 1 << 16
_MAX_HISTORY = 2 << 20


class ProjectFiles:
    def __init__(
        self, policy: Policy, owner: str, contents: Contents, place: Callable[[str], PrivateFile | None]
    ) -> None:
        """`place` says where a host path lies in the private home, unless it may not come."""
        self.policy = policy
        self.contents = contents
        self.place = place
        self.projects = {policy.project, owner} - {""}
        self.copies = Copies(owner, "project" if owner == policy.project else paths.digest(policy.project))

    def _is_ours(self, path: str) -> bool:
        return path.startswith("/") and not self.projects.isdisjoint(paths.lineage(os.path.normpath(path)))

    @cached_property
    def _known_secrets(self) -> set[bytes]:
        return {*blanking.blank(files.try_read(path) or b"", path).values for path in self.contents.blanked}

    def _put(self, path: str, content: bytes, stamp: str) -> None:
        if file := self.place(path):
            with suppress(screening.Withheld):
                blanked = screening.screen(content, path, self._known_secrets)
                self.copies.put(file, Copy(path, blanked.content, 0o600, path), stamp)

    def _is_current(self, path: str, stamp: str) -> bool:
        file = self.place(path)
        return file is None or self.copies.has(file, stamp)

    def copy_state(self) -> None:
        for folder in self.policy.home[Key.HOME_APPROVALS]:
            self._copy_approvals(paths.real(folder))
        for path, source in keyrings.public_gpg_files(self.policy).items():
            if (file := self.place(path)) and (content := _read(source)):
                self.copies.put(file, Copy(source, content, 0o600))
        if "claude" in self.policy.programs:
            self._copy_claude_state(claude_state_file())
        listed = self.policy.home[Key.HOME_HISTORY]
        for path in {*listed, *self.contents.histories.values()} if listed else ():
            self._seed_history(path)
        self.copies.save()

    def _copy_approvals(self, folder: str) -> None:
        for path in (f"{folder}/{name}" for name in files.names(folder)):
            is_link = os.path.islink(path)
            content = os.fsencode(os.readlink(path)) if is_link else files.try_read(path, follow=False) or b""
            if self._is_ours(os.fsdecode(content).strip()) and (file := self.place(path)):
                self.copies.put(file, Copy(path, content, 0 if is_link else 0o600))

    def _copy_claude_state(self, path: str) -> None:
        has_login = "claude" in self.policy.shared_logins.values()
        if self._is_current(path, stamp := f"{stamp_of(path)} {has_login}"):
            return
        with suppress(ValueError, AttributeError):
            state = json.loads(_read(path) or b"{}")
            wanted = {key: state[key] for key in _CLAUDE_STATE if key in state}
            projects = {
                folder: {key: value for key, value in kept.items() if key in _CLAUDE_PROJECT_STATE}
                for folder, kept in state.get("projects", {}).items()
                if self._is_ours(folder)
            }
            wanted |= {"projects": projects} if projects else {}
            wanted |= {"hasCompletedOnboarding": True} if has_login else {}
            if wanted:
                self._put(path, json.dumps(wanted, indent=2).encode(), stamp)

    def _seed_history(self, path: str) -> None:
        """It happens once. From then on each side has its own."""
        if not self._is_current(path, "seeded") and (content := _read(path)):
            if b"\0" not in content and len(content) > _MAX_HISTORY:
                content = content[-_MAX_HISTORY:].partition(b"\n")[2]
            self._put(path, content, "seeded")

    def conversations(self) -> list[str]:
        """The files that are new or changed, newest first."""
        found = [*self._of_this_project(top) for top in self.policy.home[Key.HOME_CONVERSATIONS]]
        changed = [path for path in found if not self._is_current(path, stamp_of(path))]
        return sorted(changed, key=lambda path: (path.endswith(".md"), os.lstat(path).st_mtime_ns), reverse=True)

    def copy_conversation(self, path: str) -> None:
        stamp = stamp_of(path)
        if content := _read(path):
            self._put(path, content, stamp)

    def _of_this_project(self, top: str) -> Iterator[str]:
        """An agent keeps a folder for each project or session, or else one file for each session."""
        own: set[str] = set()
        for folder in walk.walk(paths.real(top)) if self.projects else ():
            verdict = os.path.dirname(folder.path) in own or (folder.depth == 1 and self._folder_is_ours(folder))
            if verdict:
                own.add(folder.path)
            elif folder.depth == 1 and not folder.path[-4:].isdigit():  # Only a year holds other projects' files too.
                folder.entries.clear()
            for path in (f"{folder.path}/{name}" for name, is_folder in folder.entries.items() if not is_folder):
                if verdict or self._is_ours(_working_folder(path)):
                    yield path

    def _folder_is_ours(self, folder: walk.Folder) -> bool:
        name = os.path.basename(folder.path)
        if ".project_root" in folder.entries:
            return self._is_ours(os.fsdecode(_read(f"{folder.path}/.project_root") or b"").strip())
        if "workspace.yaml" in folder.entries:
            named = re.search(
                r"(?m)^cwd: *['\"]?(.*?)['\"]?$", os.fsdecode(_read(f"{folder.path}/workspace.yaml") or b"")
            )
            return named is not None and self._is_ours(named[1])
        if any(name == hashlib.sha256(os.fsencode(project)).hexdigest() for project in self.projects):
            return True
        # Claude Code names a folder after its project, but two projects can have the same such name.
        spellings = tuple(re.sub(r"[^a-zA-Z0-9]", "-", project) for project in self.projects)
        if not name.startswith(spellings):
            return False
        used_in = {_working_folder(f"{folder.path}/{each}") for each in folder.entries} - {""}
        return all(map(self._is_ours, used_in)) and bool(used_in or name in spellings)


def _read(path: str) -> bytes | None:
    trail = links.follow(path)
    return None if trail.planted_link() else files.try_read(trail.real, MAX_SIZE, follow=False)


def _working_folder(path: str) -> str:
    with suppress(OSError, ValueError):
        if path.endswith(".jsonl") and os.path.isfile(path):
            with open(path, "rb") as file:
                found = _WORKING_FOLDER.search(file.read(_HEAD_SIZE))
            return str(json.loads(found[1])) if found else ""
    return ""
