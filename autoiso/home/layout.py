"""From what was chosen to mounts, and to copies without secrets."""

import os
from collections.abc import Callable

from autoiso.base import paths
from autoiso.base.cache import Cache
from autoiso.bubblewrap.view import Ambient, Kind, Mount, View
from autoiso.home import formats, keyrings, private_data, trees
from autoiso.home.contents import Contents, Copy, Update
from autoiso.home.selection import STATE, Selection, Setting
from autoiso.policy import providers
from autoiso.policy.model import Policy
from autoiso.state.private_files import PrivateFile
lazy from autoiso.home import screening

_MOST_PARTS = 150


class Layout:
    def __init__(self, selection: Selection, policy: Policy, owner: str, cache: Cache) -> None:
        """`owner` is the project whose private home this is."""
        self.selection = selection
        self.policy = policy
        self.owner = owner
        self.cache = cache
        self.view = View()
        self.view.by_path = dict(selection.view.by_path)
        self.holding_mounts = _folders_above(
            [path for path, each in self.view.by_path.items() if each.kind != Kind.LINK]
        )
        self.blanked: dict[str, list[tuple[int, str]]] = {}
        self.stand_ins: dict[str, bytes | None] = {}

    def make(self, key: str, may_deny_within: Callable[[str], bool], notices: list[str]) -> tuple[Contents, Update]:
        selection = self.selection
        for history in selection.settings.keys() & map(paths.real, selection.histories.values()):
            del selection.settings[history]
            selection.left_out[history] = STATE
        self._take_out_secrets()
        self._take_out_other_projects()
        self._keep_public_histories()
        self.holding_secrets = _folders_above([*self.blanked, *selection.left_out, *selection.trees])
        for tool in sorted(selection.tools):
            self._place_tool(tool, may_deny_within)
        self._make_room_for_copies()
        copies = self._place_settings() | self._place_links()
        self._cover_what_must_not_show()
        folders = [self.view.private_file(f"{folder}/.") for folder in sorted(selection.folders)]
        update = Update(key, selection.stamps, copies, [folder for folder in folders if folder], notices)
        added = [mount for path, mount in self.view.by_path.items() if selection.view.by_path.get(path) is not mount]
        summary = [(file.path, paths.digest(copy.content), copy.mode) for file, copy in copies.items()]
        contents = Contents(
            mounts=[(str(mount.kind), mount.path, str(mount.origin), mount.source) for mount in added],
            stand_ins=self.stand_ins | keyrings.system_includes(selection.stamps.note),
            copied={copy.source for copy in copies.values()},
            blanked=self.blanked,
            entered={path: why for path, why in selection.entered.items() if path not in selection.left_out},
            by_environment=selection.by_environment - selection.left_out.keys(),
            left_out=selection.left_out,
            installations=selection.installations,
            histories=selection.histories,
            in_writable=selection.in_writable,
            notices=list(dict.fromkeys(selection.notices)),
            restored=[file.path for file, copy in copies.items() if not self._is_in_chosen(copy.source)],
            version=paths.digest(repr((sorted(summary), update.folders))),
        )
        return contents, update

    def _take_out_secrets(self) -> None:
        """A secret that one file gives away by its name is then looked for in all the others."""
        searched = {
            path: each for path, each in self.selection.settings.items() if each.content and not each.is_verbatim
        }
        known: set[bytes] = set()
        suspect = {path for path, setting in searched.items() if not self._is_clean(setting, known)}
        for path, setting in searched.items():
            if path in suspect or any(value in (setting.content or b"") for value in known):
                self._blank(path, setting, known)

    def _is_clean(self, setting: Setting, known: set[bytes]) -> bool:
        key = os.fsencode(f"clean\0{setting.name}\0") + (setting.content or b"")
        if self.cache.find(key):
            return True
        try:
            blanked = screening.screen(setting.content or b"", setting.name)
        except screening.Withheld:
            return False
        known |= blanked.values
        if not blanked.lines:
            self.cache.put(key, True)
        return not blanked.lines

    def _blank(self, path: str, setting: Setting, known: set[bytes]) -> None:
        try:
            blanked = screening.screen(
                setting.content or b"", setting.name, known, [*self.policy.env_passed, *providers.BUILT_IN]
            )
        except screening.Withheld as withheld:
            del self.selection.settings[path]
            self.selection.left_out[path] = str(withheld)
            self.selection.notices.append(f"{paths.shorten(path)} is left out: {withheld}")
            return
        self.selection.settings[path] = setting._replace(content=blanked.content)
        self.blanked[path] = blanked.lines

    def _take_out_other_projects(self) -> None:
        """Codex lists in its config each folder that it has been used in."""
        for path, setting in self.selection.settings.items():
            has_list = path.endswith("/config.toml") and b"[projects" in (setting.content or b"")
            if has_list and (parsed := formats.parse(setting.content or b"", path)):
                own = {self.owner, self.policy.project} - {""}
                for folder in list(parsed.get("projects", ())):
                    if folder.startswith("/") and own.isdisjoint(paths.lineage(os.path.normpath(folder))):
                        del parsed["projects"][folder]
                self.selection.settings[path] = setting._replace(content=formats.serialize(parsed, path))

    def _keep_public_histories(self) -> None:
        selection = self.selection
        with_secrets = _folders_above(
            [*self.blanked, *(path for path, why in selection.left_out.items() if why != STATE)]
        )
        for clone in selection.clones:
            if clone in with_secrets:
                selection.settings.pop(f"{clone}/.git/config", None)
            else:
                selection.left_out.pop(f"{clone}/.git", None)
                selection.tools.add(f"{clone}/.git")

    def _is_shown(self, path: str) -> bool:
        return self.view.shows_host(path) or self.view.at(path).kind == Kind.LAYERED

    def _place_tool(self, tool: str, may_deny_within: Callable[[str], bool]) -> None:
        """A write through an overlay can copy any file of its lower folder. So none lies over what must stay hidden."""
        waiting = [tool]
        while waiting:
            folder = waiting.pop()
            if self._is_shown(folder) or folder in self.view.by_path:
                continue
            holds_mount = folder in self.holding_mounts
            needs_parts = holds_mount or folder in self.holding_secrets
            names = trees.names(folder) if needs_parts else []
            is_in_home = paths.is_within(folder, paths.home())
            if (
                not is_in_home
                or may_deny_within(folder)
                or (holds_mount and folder != tool)
                or len(names) > _MOST_PARTS
            ):
                self.view.add(Mount(Kind.READ_ONLY, folder, Ambient.TOOLCHAIN, folder))
            elif not needs_parts:
                self.view.add(Mount(Kind.LAYERED, folder, Ambient.TOOLCHAIN, folder))
            else:
                waiting += self._parts_of(folder, names)

    def _parts_of(self, folder: str, names: list[str]) -> list[str]:
        """Returns its folders. Its files become copies."""
        selection, folders = self.selection, []
        selection.stamps.note_names(folder)
        selection.folders.add(folder)
        for path in (f"{folder}/{name}" for name in names):
            if path in selection.left_out or path in selection.trees or path in self.view.by_path:
                continue
            if os.path.islink(path):
                selection.stamps.note(path)
                selection.links[path] = os.readlink(path)
            elif not os.path.isdir(path):
                selection.add_file(path, path, is_verbatim=True)
            elif path.endswith("/.git") or not private_data.is_state(os.path.basename(path)):
                folders.append(path)
        return folders

    def _make_room_for_copies(self) -> None:
        """A setting may lie outside the private home, or beside the project, where folders are read-only."""
        for folder in sorted({*map(os.path.dirname, self.selection.settings), *self.selection.trees}):
            is_free = folder not in self.holding_mounts and folder not in self.view.by_path
            if is_free and self.view.at(folder).kind in (Kind.PARENTS, Kind.SCRATCH):
                source = f"{paths.project_dir(self.owner)}/elsewhere/{paths.digest(folder)}"
                self.view.add(Mount(Kind.PRIVATE, folder, Ambient.DOTFILE, source))

    def _place_settings(self) -> dict[PrivateFile, Copy]:
        copies = {}
        for path, setting in self.selection.settings.items():
            if self._is_shown(path):
                if path in self.blanked:
                    self.stand_ins[path] = setting.content
            elif setting.content is None:
                self.view.add(Mount(Kind.READ_ONLY, path, Ambient.TOOLCHAIN, path))
            elif file := self.view.private_file(path):
                copies[file] = Copy(path, setting.content, setting.mode, setting.name)
            else:
                self.stand_ins[path] = setting.content
        return copies

    def _place_links(self) -> dict[PrivateFile, Copy]:
        copies = {}
        for path, text in self.selection.links.items():
            if path in self.view.by_path or self._is_shown(path):
                continue
            if file := self.view.private_file(path):
                copies[file] = Copy(path, os.fsencode(text), 0)
            else:
                self.view.add(Mount(Kind.LINK, path, Ambient.DOTFILE, text))
        return copies

    def _cover_what_must_not_show(self) -> None:
        """Another sandbox of the project may have a copy of what this one denies."""
        denied = [path for path in self.selection.denied if self.view.private_file(path)]
        # A grant may show a store of secrets on purpose.
        left_out = [path for path in self.selection.left_out if self.view.shows_host(path) and self._is_in_chosen(path)]
        for path in sorted([*denied, *left_out]):
            if self.view.at(path).kind == Kind.PARENTS or os.path.islink(path):
                continue
            if os.path.isdir(path):
                self.view.add(Mount(Kind.PARENTS, path, "left out"))
            else:
                self.stand_ins[path] = None if path in denied else b""

    def _is_in_chosen(self, path: str) -> bool:
        above = paths.lineage(path)[1:]
        return not (self.selection.trees.isdisjoint(above) and self.selection.tools.isdisjoint(above))


def _folders_above(listed: list[str]) -> set[str]:
    return {*paths.lineage(path)[1:] for path in listed}
