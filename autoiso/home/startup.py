"""What the person's shells load as they start. It is observed once, and again when one of those files changes."""

import os
from functools import partial
from typing import NamedTuple

from autoiso.base import files, paths
from autoiso.base.cache import Cache
from autoiso.bubblewrap import system
from autoiso.home import private_data
from autoiso.home.stamps import Stamps
from autoiso.linux import helpers, walk
from autoiso.project import programs, resolve
from autoiso.state import path_sets
from autoiso.state.tickets import code_stamp
lazy from autoiso.bubblewrap import arguments
lazy from autoiso.bubblewrap.view import Kind, Mount, View
lazy from autoiso.home import observe

_VARIABLES = "USER LOGNAME ZDOTDIR XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME XDG_STATE_HOME".split()


class Startup(NamedTuple):
    sourced: list[str]
    variables: dict[str, str]
    timed_out: bool


def first_files(shell: str) -> list[str]:
    home = paths.home()
    if shell == "bash":
        return [f"{home}/.{name}" for name in ("bashrc", "bash_profile", "bash_login", "profile")]
    if shell == "zsh":
        folder = os.environ.get("ZDOTDIR") or home
        return [f"{folder}/.{name}" for name in ("zshenv", "zprofile", "zshrc", "zlogin")]
    return [f"{os.path.dirname(paths.config_dir())}/fish/{name}" for name in ("config.fish", "conf.d")]


def shells() -> list[str]:
    """Each installed shell that the person has set up."""
    found = (programs.find(shell) for shell in ("bash", "zsh", "fish") if any(map(os.path.lexists, first_files(shell))))
    return [program for program in found if program]


def environment() -> dict[str, str]:
    """It hardly depends on the pane, so that one observation serves all."""
    home = paths.home()
    of_the_system = [folder for folder in os.get_exec_path() if folder.startswith(("/usr/", "/bin", "/run/", "/nix/"))]
    search = dict.fromkeys([f"{home}/.local/bin", f"{home}/bin", *of_the_system, "/usr/bin", "/bin"])
    env = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    return env | {"HOME": home, "PATH": ":".join(search), "TERM": "xterm-256color", "LANG": "C.UTF-8"}


def whole_host(hidden: list[str]) -> list[str]:
    """bubblewrap's arguments for the host's files, read-only, without those folders and the stores of secrets."""
    words = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--tmpfs", "/run"]
    for path in ("/run/current-system", paths.home(), *system.code_paths()):
        words += ["--ro-bind-try", paths.real(path), paths.real(path)]
    folders = {paths.real(path) for path in (*hidden, *private_data.stores()) if os.path.isdir(path)}
    for folder in sorted(folders):
        if folders.isdisjoint(paths.lineage(folder)[1:]):
            words += ["--tmpfs", folder]
    return words


def of_the_host(stamps: Stamps) -> dict[str, Startup]:
    """By shell. Whatever a sandbox may have written is hidden, so it neither runs nor leads anywhere."""
    cache, env, found = Cache("startup", code_stamp(), paths.cache_dir()), environment(), {}

    def look(program: str) -> None:
        key = repr((program, env))
        earlier = cache.find(key)
        if earlier and (basis := Stamps(*earlier[2])).are_current():
            seen = Startup(earlier[0], earlier[1], timed_out=False)  # The person has been told of that.
        else:
            seen, basis = _observe(program, env)
            cache.put(key, (seen.sourced, seen.variables, basis.fields()))
        found[os.path.basename(program)] = seen, basis

    for thread in [helpers.start_thread("observer", partial(look, program)) for program in shells()]:
        thread.join()
    cache.save()
    for _, basis in found.values():
        stamps.include(basis)
    return {shell: seen for shell, (seen, _) in sorted(found.items())}


def _observe(program: str, env: dict[str, str]) -> tuple[Startup, Stamps]:
    stamps, first = Stamps(), first_files(os.path.basename(program))
    for path in first:
        stamps.note_with_links(path)
    hidden = path_sets.WRITABLE.members()
    seen = observe.observe(program, whole_host(hidden), env)
    # No sandbox has run in these projects yet, but their files count as a sandbox's from the start.
    planted = [
        real for real in map(paths.real, seen.sourced) if os.path.isfile(real) and resolve.could_be_planted(real)
    ]
    if projects := {resolve.locate(os.path.dirname(path)).project for path in planted} - {"", *hidden}:
        seen = observe.observe(program, whole_host([*hidden, *projects]), env)
    trusted = [path for path in seen.sourced if not resolve.could_be_planted(paths.real(path))]
    for path in trusted:
        stamps.note_with_links(path)
    # A start-up file may source whatever appears beside the others, or in a folder beside theirs.
    folders = {*paths.lineage(paths.real(path))[1:3] for path in [*trusted, *first]}
    folders = {folder for folder in folders if paths.is_within(folder, paths.home())}
    for folder in folders - {paths.home()}:
        if not private_data.is_general(folder):
            folders = folders | {f"{folder}/{name}" for name in files.names(folder)[:100] if name[0] != "."}
    for folder in folders:
        stamps.note_names(folder)
    return Startup(trusted, seen.variables, seen.timed_out), stamps


def within_project(project: str, settings: dict[str, bytes], links: dict[str, str], tools: list[str]) -> Startup:
    """Start-up files in a project may be a sandbox's work. They see only what every sandbox sees, and that project."""
    view = View()
    system.add_system(view)
    system.add_code(view)
    view.add(Mount(Kind.SCRATCH, paths.home(), ""))
    for folder in (*tools, project):
        view.add(Mount(Kind.READ_ONLY, folder, "", folder))
    scratch = f"{paths.runtime_dir()}/observed-{os.urandom(4).hex()}"
    for path, content in settings.items():
        if not paths.is_within(path, project):
            files.write(copy := f"{scratch}/{paths.digest(path)}", content, 0o700, durable=False)
            view.add(Mount(Kind.SUPPLIED, path, "", copy))
    for path, text in links.items():
        view.by_path.setdefault(path, Mount(Kind.LINK, path, "", text))
    mounts = arguments.for_layout(view.mounts())
    seen = [observe.observe(program, mounts, environment()) for program in shells()]
    walk.remove_tree(scratch)
    sourced = [path for each in seen for path in each.sourced if paths.is_within(paths.real(path), project)]
    variables = {}
    for name in ("PATH", "FPATH"):
        folders = (folder for each in seen for folder in each.variables.get(name, "").split(":") if folder)
        variables[name] = ":".join(folder for folder in folders if paths.is_within(paths.real(folder), project))
    return Startup(sourced, variables, any(each.timed_out for each in seen))
