"""Choosing what comes along: what profiles list, what the shells load, what is on PATH, and what all that names."""

import glob
import os
import re
from collections.abc import Callable
from contextlib import suppress

from autoiso.base import files, paths
from autoiso.base.cache import Cache
from autoiso.bubblewrap.view import View
from autoiso.home import formats, keyrings, private_data, startup, trees
from autoiso.home.contents import claude_state_file
from autoiso.home.installations import Installations, planted
from autoiso.home.selection import Selection, is_same_project
from autoiso.policy import expand
from autoiso.policy.model import Policy
from autoiso.project import resolve, wrapped
from autoiso.rules.keys import Key
from autoiso.state.tickets import Inputs
lazy from autoiso.home import named, screening

_LISTED = "a profile lists it"
_NAMES_A_SETTING = re.compile(r"CONFIG|RC(?:_?FILE)?$|STARTUP|THEME|CERT|(?:^|_)CA(?:_|FILE|INFO)|TERMINFO|COLORS")
_NAMES_A_CREDENTIAL = re.compile(r"KUBE|NETRC|AWS|DOCKER|RCLONE|TALOS|CRED|KEY|PASS|SECRET|TOKEN|AUTH|CLIENT")
_NAMES_A_FOLDER = ("TERMINFO", "TERMINFO_DIRS", "SSL_CERT_DIR")
_NAMES_AN_INSTALLATION = ("JAVA_HOME", "GOROOT", "VIRTUAL_ENV", "CONDA_PREFIX")
_CERTIFICATES = (".pem", ".crt", ".cer")


class _Variables(Inputs):
    """A start-up file may name a path by a variable that it has set itself."""

    def __init__(self, observed: dict[str, str]) -> None:
        super().__init__()
        self.observed = observed

    def variable(self, name: str) -> str | None:
        return os.environ.get(name) or self.observed.get(name)


class Chooser:
    def __init__(self, policy: Policy, view: View, is_denied: Callable[[str], bool], cache: Cache) -> None:
        self.policy = policy
        self.cache = cache
        self.selection = Selection(view, is_denied)
        self.observed: dict[str, str] = {}
        self.notices: list[str] = []  # These are shown once.

    def choose(self) -> Selection:
        selection, listed = self.selection, self.policy.home
        for path in (*listed[Key.HOME_TOOLS], *listed[Key.HOME_CACHES]):
            selection.add_tool(path, _LISTED, is_listed=True)
        for path in (*listed[Key.HOME_DOTFILES], *listed[Key.HOME_SEED]):
            selection.add_setting(path, _LISTED, is_listed=True)
        keyrings.add_ssh(selection, self.policy)
        startups = startup.of_the_host(selection.stamps)
        for seen in startups.values():
            self.observed |= seen.variables
        self.installations = Installations(selection, self.observed | dict(os.environ))
        for shell, seen in startups.items():
            self._add_startup(shell, seen)
        self._add_named()
        self._add_planted_startup()
        for folder in listed[Key.HOME_COMMANDS]:
            self.installations.add_command_folder(folder, _LISTED, is_listed=True)
        before = set(selection.entered)
        for folder in _paths_in(os.environ.get("PATH", "")):
            self.installations.add_command_folder(folder, "on PATH")
        self._add_named_by({name: os.environ[name] for name in self.policy.env_defaults if name in os.environ})
        selection.by_environment = selection.entered.keys() - before
        for program in filter(None, map(wrapped.find, sorted(self.policy.programs))):
            self.installations.add_program(program, "an agent or a wrapped program")
        self._add_named()
        self._add_claudes_servers()
        self._add_named()
        self.installations.search_environments()
        selection.folders.update(listed[Key.HOME_FOLDERS])
        return selection

    def _add_startup(self, shell: str, seen: startup.Startup) -> None:
        if seen.timed_out:
            self.notices.append(
                f"{shell} did not start in time, so some of what it loads may be missing; see `autoiso doctor`"
            )
        for folder in _paths_in(seen.variables.get("PATH", "")):
            self.installations.add_command_folder(folder, f"on {shell}'s PATH")
        for path in seen.sourced:
            self.installations.add_sourced(path, f"{shell} sources it")
        for folder in _paths_in(seen.variables.get("FPATH", "")):
            self.installations.add_functions(folder, f"on {shell}'s function path")
        if history := seen.variables.get("HISTFILE"):
            self.selection.histories[shell] = history
            self.selection.folders.add(os.path.dirname(history))
        self._add_named_by(seen.variables)

    def _add_planted_startup(self) -> None:
        """A start-up file that a sandbox can write leads only to files of its own project."""
        selection = self.selection
        projects = {resolve.locate(os.path.dirname(path)).project for path in planted(selection)} - {""}
        self.installations.own_projects |= projects
        for project in sorted(projects):
            blanked = {
                path: screening.screen(setting.content, setting.name).content
                for path, setting in selection.settings.items()
                if path in selection.entered and setting.content and screening.is_text(setting.content)
            }
            seen = startup.within_project(project, blanked, selection.links, sorted(selection.tools))
            self._add_startup("a shell", seen)
            for folder in {project, *map(os.path.dirname, seen.sourced)}:
                selection.stamps.note_names(folder)

    def _add_named_by(self, variables: dict[str, str]) -> None:
        for name, value in variables.items():
            if _NAMES_A_SETTING.search(name) and not _NAMES_A_CREDENTIAL.search(name):
                for path in _paths_in(value):
                    if name in _NAMES_A_FOLDER or not os.path.isdir(path):
                        self.selection.add_setting(path, f"${name} names it")
            elif name in _NAMES_AN_INSTALLATION and value.startswith("/") and self.selection.reach(value):
                self.installations.add_installation(paths.real(value), f"${name} names it")

    def _add_claudes_servers(self) -> None:
        """They lie in a file that does not come whole."""
        self.selection.stamps.note(path := claude_state_file())
        state = formats.parse(files.try_read(path, 1 << 28) or b"", path) or {}
        projects = state.get("projects")
        for table in (state, projects.get(self.policy.project) if isinstance(projects, dict) else None):
            if isinstance(table, dict) and table.get("mcpServers"):
                self._add_named_in(formats.serialize(table["mcpServers"], path), path, path)

    def _add_named(self) -> None:
        while self.selection.unread:
            real = self.selection.unread.pop()
            setting = self.selection.settings[real]
            self._add_named_in(setting.content or b"", setting.name, real)

    def _add_named_in(self, content: bytes, name: str, real: str) -> None:
        folder = os.path.dirname(real if name == formats.GIT_CONFIG else name)
        for role, word in self._named_in(content, name):
            with suppress(expand.Unset):
                start = f"{paths.home()}/.ssh" if role == "ssh config" else folder
                path = expand.absolute(word, start, _Variables(self.observed))
                if _may_name(name, real, path):
                    self._add_in_role(role, path, real)

    def _named_in(self, content: bytes, name: str) -> list[tuple[str, str]]:
        def find() -> list[tuple[str, str]]:
            return named.in_file(content, name)

        found: list[tuple[str, str]] = self.cache.get(os.fsencode(f"named\0{name}\0") + content, find)
        return found

    def _add_in_role(self, role: str, path: str, by: str) -> None:
        selection, reason = self.selection, f"{paths.shorten(by)} names it"
        match role:
            case "sourced" if not os.path.isdir(path):
                selection.add_setting(path, reason)
            case "git config":
                selection.add_setting(path, reason, formats.GIT_CONFIG)
            case "ssh config":
                selection.stamps.note(os.path.dirname(path))
                for file in glob.glob(path):
                    selection.add_setting(file, reason, keyrings.SSH_CONFIG, is_listed=keyrings.is_config(file))
            case "setting":
                selection.add_setting(path, reason, is_listed=path.endswith((".pub", "allowed_signers")))
            case "written":
                selection.folders.add(os.path.dirname(path))
            case "interpreter":
                self.installations.add_program(path, reason)
            case "mentioned" if os.path.isfile(path):
                self._add_mentioned(path, by, reason)

    def _add_mentioned(self, path: str, by: str, reason: str) -> None:
        if path.endswith(_CERTIFICATES):
            self.selection.add_setting(path, reason)
        elif not paths.is_within(path, paths.home()) or self.selection.is_in_tool(by):
            return
        elif trees.is_program(path):
            self.installations.add_program(path, reason)
        elif path.endswith(trees.CODE_SUFFIXES):
            self.selection.add_setting(path, reason)
        if path in self.selection.settings and by.endswith((".json", ".toml")):
            self._add_what_script_loads(path, by, reason)

    def _add_what_script_loads(self, script: str, by: str, reason: str) -> None:
        """An agent's hook loads the scripts beside it, and an MCP server the rest of its package."""
        above = [folder for folder in paths.lineage(script)[1:3] if not private_data.is_general(folder)]
        packages = [folder for folder in above if os.path.exists(f"{folder}/package.json")]
        beside = [folder for folder in above[:1] if os.path.dirname(folder) == os.path.dirname(by) != paths.home()]
        for folder in (packages or beside)[:1]:
            if not resolve.could_be_planted(f"{folder}/x"):
                self.selection.add_setting(folder, reason)


def _paths_in(value: str) -> list[str]:
    return [path for path in dict.fromkeys(value.split(":")) if path.startswith("/")]


def _may_name(path: str, real: str, named: str) -> bool:
    """A file that a sandbox can write may name only its project's files, or its own `.local` twin."""
    is_twin = named.startswith(path) and "/" not in named[len(path) :]
    return is_twin or not resolve.could_be_planted(real) or is_same_project(real, paths.real(named))
