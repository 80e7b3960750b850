"""What a program needs beside itself. The rules go by how installations are laid out, and not by their names."""

import os
import re

from autoiso.base import paths
from autoiso.home import private_data, trees
from autoiso.home.selection import Selection
from autoiso.project import resolve

_COMMAND_FOLDERS = ("bin", "sbin", "shims", "condabin", "exe")
_SCRIPT_FOLDERS = ("bin", "sbin", "shims", "script", "scripts")
_PREFIX_PARTS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "share", "include")
# An installation in a hidden folder may have these too, though they hold no code.
_PARTS_WITHOUT_CODE = ("etc", "var", "conf", "alias", "aliases", "versions", "envs", "opt", "man", "completions")
_LOOSE_FILES = re.compile(r"(?i)\.?(?:version|release|current|default[\w-]*|env(?:\.\w+)?|config|[\w.-]+\.(?:dll|cfg))")
# These hold downloads, or what a program knows of other projects.
_NOT_INSTALLED = re.compile(
    r"(?i)\.?(?:registry|git|store|projects?|work(?:trees?|spaces?)|repos|downloads?|archives?|.*snapshots?|.*cache|"
    r".*history|conversations|chats|data|storage|run|private)"
)
# People put tokens in these files of an environment.
_SETTINGS_WITHIN = (
    "bin/activate bin/activate.fish bin/postactivate bin/preactivate pip.conf .condarc .mambarc etc/npmrc "
    "conda-meta/state conda-meta/history etc/conda/activate.d etc/conda/env_vars.d conf/settings.xml"
).split()
_ENVIRONMENT_DEPTH = 4


class Installations:
    def __init__(self, selection: Selection, variables: dict[str, str]) -> None:
        """`variables` may name installations, as JAVA_HOME does."""
        self.selection = selection
        self.named = {paths.real(value) for name, value in variables.items() if is_about_installation(name)}
        # The person's own dotfiles lie in these folders. Only what is used of them comes along.
        self.own = {self.holder_of(selection.links[link], link) for link in selection.links if _is_dotfile(link)}
        self.own_projects = {resolve.locate(os.path.dirname(file)).project for file in planted(selection)} - {""}

    @staticmethod
    def holder_of(path: str, link: str = "/") -> str:
        """The outermost folder above `path` that is one program's, or else ""."""
        above = paths.lineage(paths.real(os.path.join(os.path.dirname(link), path)))
        return next((folder for folder in reversed(above) if not private_data.is_general(folder)), "")

    def _may_come(self, real: str) -> bool:
        """The folders of projects, this one or others, are not toolchains."""
        in_own_project = not self.own_projects.isdisjoint(paths.lineage(real))
        is_windows = re.match(r"/mnt/[a-z]/", real) is not None
        return (in_own_project or not resolve.could_be_planted(f"{real}/program")) and not is_windows

    def add_command_folder(self, folder: str, reason: str, is_listed: bool = False) -> None:
        real = paths.real(folder)
        if not self._may_come(real) or real == paths.real(paths.shims_dir()):
            return
        for prefix in self.named.intersection(paths.lineage(real)):
            self.add_installation(prefix, reason)
        if not self.selection.reach(folder):
            return
        name, prefix = os.path.basename(real), os.path.dirname(real)
        if name in _COMMAND_FOLDERS:
            self.add_installation(prefix, reason)
        elif name.lstrip(".") not in _SCRIPT_FOLDERS and _is_hidden(real):
            self.add_installation(real, reason)
        self.selection.stamps.note(real)
        programs = [f"{real}/{name}" for name in trees.names(real)]
        # Each link is followed first, so that its target comes with its installation and not as a copy.
        for path in filter(os.path.islink, programs):
            self.add_program(path, f"linked from {paths.shorten(real)}")
        if self.selection.is_in_tool(real):
            return
        if is_listed or name.lstrip(".") in _SCRIPT_FOLDERS:
            self.selection.add_setting(real, reason)
        else:  # It may be the top of a project.
            self.selection.entered.setdefault(real, reason)
            for path in filter(trees.is_program, programs):
                self.selection.add_setting(path, reason)

    def add_program(self, path: str, reason: str) -> None:
        trail = self.selection.reach(path)
        if trail is None or not trees.is_program(trail.real) or self.selection.is_in_tool(trail.real):
            return
        folder = os.path.dirname(trail.real)
        before, modules, _ = trail.real.partition("/node_modules/")
        if not self._may_come(folder):
            pass
        elif modules:
            self.selection.add_tool(f"{before}/node_modules", reason)
        elif os.path.basename(folder) in (*_COMMAND_FOLDERS, "libexec"):
            self.add_installation(os.path.dirname(folder), reason)
        elif re.search(r"/(?:\.local/share|opt)/.", folder) and not private_data.is_general(folder):
            self.selection.add_by_size(folder, reason)
        if not self.selection.is_in_tool(trail.real):
            self.selection.add_setting(path, reason)

    def add_sourced(self, path: str, reason: str) -> None:
        """A plugin or a version manager reads more of its own folder than what the shell was seen to source."""
        real = paths.real(path)
        if os.path.isfile(real) and not self.selection.is_in_tool(real) and self._may_come(real):
            holder, clone = self.holder_of(os.path.dirname(real)), _clone_above(real)
            stem = os.path.basename(real).partition(".")[0]
            is_plugin = ".plugin." in real or real.endswith(".zsh-theme") or stem in os.path.basename(clone)
            if clone and is_plugin and not self._is_own(clone):
                self.selection.add_by_size(clone, reason)
            elif holder and (_is_hidden(holder) or holder in self.named or _is_dedicated(holder)):
                self.add_installation(holder, reason)
        self.selection.add_setting(path, reason)

    def add_functions(self, folder: str, reason: str) -> None:
        if self._may_come(paths.real(folder)) and not private_data.is_general(paths.real(folder)):
            self.selection.add_by_size(folder, reason)

    def _is_own(self, folder: str) -> bool:
        is_named_so = re.search(r"(?i)dots|dotfile|secret|private", os.path.basename(folder))
        return (
            folder in self.own or bool(is_named_so) or "/.config/" in folder or resolve.could_be_planted(f"{folder}/x")
        )

    def add_installation(self, prefix: str, reason: str) -> None:
        """Never a whole folder in which a login may lie beside the code, now or later."""
        selection = self.selection
        if prefix in selection.installations or private_data.is_general(prefix) or not self._may_come(prefix):
            return
        if not selection.reach(prefix) or not os.path.isdir(prefix):
            return
        selection.installations.add(prefix)
        if _is_dedicated(prefix):
            self._add_whole(prefix, reason)
        elif selection.is_in_tool(prefix):
            pass
        elif not self._is_own(prefix) and (
            _is_hidden(prefix) or (prefix in self.named and not _holds_projects(prefix))
        ):
            self._add_code_of(prefix, reason)
        else:
            for part in _PREFIX_PARTS:
                selection.add_by_size(f"{prefix}/{part}", reason)

    def _add_whole(self, prefix: str, reason: str) -> None:
        self.selection.add_package(prefix, reason)
        self._search_settings_of(prefix)
        if os.path.islink(interpreter := f"{prefix}/bin/python"):
            self.add_program(interpreter, reason)

    def search_environments(self) -> None:
        """A version manager brings all its environments, and not only the active one."""
        level = sorted(self.selection.tools)
        for _ in range(_ENVIRONMENT_DEPTH):
            for folder in filter(_holds_environments, level):
                self.selection.stamps.note(folder)
            below = [
                f"{folder}/{name}" for folder in level if _holds_environments(folder) for name in trees.names(folder)
            ]
            below += [f"{folder}/{name}" for folder in level for name in ("envs", "versions")]
            level = [folder for folder in below if os.path.isdir(folder) and not os.path.islink(folder)]
            for folder in filter(_is_environment, level):
                self._search_settings_of(folder)

    def _search_settings_of(self, prefix: str) -> None:
        for path in (f"{prefix}/{name}" for name in _SETTINGS_WITHIN):
            self.selection.stamps.note(path)
            for file in [f"{path}/{name}" for name in trees.names(path)] or [path]:
                if os.path.isfile(file) and not os.path.islink(file):
                    self.selection.add_file(file, file)

    def _add_code_of(self, prefix: str, reason: str) -> None:
        self.selection.note_clone(prefix)
        self.selection.stamps.note_names(prefix)
        for name in trees.names(prefix):
            path = f"{prefix}/{name}"
            if private_data.is_state(name) or private_data.is_folder_of_credentials(name):
                continue
            if not os.path.isdir(path):
                is_needed = name.endswith(trees.CODE_SUFFIXES) or _LOOSE_FILES.fullmatch(name) or trees.is_program(path)
                if is_needed and not private_data.is_credential(name, b""):
                    self.selection.add_setting(path, reason)
            elif name in (*_PREFIX_PARTS, *_COMMAND_FOLDERS, *_PARTS_WITHOUT_CODE) or (
                not _NOT_INSTALLED.fullmatch(name) and trees.holds_code(paths.real(path))
            ):
                self.selection.add_by_size(path, reason)


def is_about_installation(variable: str) -> bool:
    return variable.endswith(("_HOME", "ROOT", "_PREFIX", "_DIR", "_SDK", "_INSTALL")) and not variable.startswith(
        "XDG_"
    )


def planted(selection: Selection) -> list[str]:
    """The settings that lie in some project."""
    return [path for path in selection.entered if resolve.could_be_planted(path)]


def _is_dotfile(link: str) -> bool:
    folder, name = os.path.split(link)
    return (folder == paths.home() and os.path.isfile(link)) or folder.endswith("/.config") or name == "config.fish"


def _is_hidden(folder: str) -> bool:
    return folder.startswith(f"{paths.home()}/.")


def _holds_projects(folder: str) -> bool:
    return bool(resolve.repositories_under(folder))


def _clone_above(path: str) -> str:
    above = (folder for folder in paths.lineage(path)[1:4] if not private_data.is_general(folder))
    return next((folder for folder in above if os.path.lexists(f"{folder}/.git")), "")


def _holds_environments(folder: str) -> bool:
    return os.path.basename(folder) in ("envs", "versions", "venvs", "tools")


def _is_environment(folder: str) -> bool:
    return os.path.lexists(f"{folder}/pyvenv.cfg") or os.path.lexists(f"{folder}/conda-meta")


def _is_dedicated(prefix: str) -> bool:
    """An environment, or one unpacked version of a program."""

    def has(*names: str) -> bool:
        return any(os.path.lexists(f"{prefix}/{name}") for name in names)

    is_version = re.search(r"\d\.\d|(?:^v?|-)\d+$", os.path.basename(prefix)) and has("lib", "libexec")
    return (_is_environment(prefix) or bool(is_version)) and not has(".git")
