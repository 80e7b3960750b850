"""Programs installed outside the system's folders, with what they need in order to run."""

import os

from autoiso.base import files, paths
from autoiso.bubblewrap.view import Ambient, View
from autoiso.project import links, resolve

_PREFIX_PARTS = ("bin", "lib", "lib64", "libexec", "share", "include", "pyvenv.cfg")


def add_tool(view: View, path: str) -> None:
    trail = links.follow(path)
    if trail.status and not trail.planted_link() and not paths.is_within(paths.home(), trail.real):
        view.offer(trail, Ambient.TOOLCHAIN)


def folders_on_path() -> list[str]:
    """The user's own `bin` folders. Those of projects, this one or others, are not toolchains."""
    folders = [os.path.normpath(folder) for folder in os.get_exec_path() if folder.startswith(f"{paths.home()}/")]
    return [f for f in folders if f.endswith("/bin") and not resolve.could_be_planted(paths.real(f))]


def add_commands(view: View, folder: str) -> None:
    """A folder of programs, and the installation behind each link in it."""
    add_tool(view, folder)
    if os.access(folder, os.R_OK):
        for name in files.names(folder):
            if os.path.islink(f"{folder}/{name}"):
                add_program(view, f"{folder}/{name}")


def add_program(view: View, path: str) -> None:
    trail = links.follow(path)
    if not trail.status or trail.planted_link() or not os.path.isfile(trail.real) or not os.access(trail.real, os.X_OK):
        return
    if not view.shows_host(trail.real) and not resolve.could_be_planted(trail.real):
        for part in _installation(trail.real):
            add_tool(view, part)
            if part.endswith("/pyvenv.cfg") and os.path.exists(part):
                add_program(view, f"{os.path.dirname(part)}/bin/python")
    view.offer(trail, Ambient.TOOLCHAIN)


def _installation(program: str) -> list[str]:
    """Never a whole dot-folder of the home, where a program's login lies beside its code."""
    before, modules, _ = program.partition("/node_modules/")
    if modules:
        return [f"{before}/node_modules"]
    folder = os.path.dirname(program)
    prefix = os.path.dirname(folder)
    if folder.endswith("/bin") and prefix not in (paths.home(), f"{paths.home()}/.local"):
        return [f"{prefix}/{part}" for part in _PREFIX_PARTS]
    data = os.path.dirname(os.path.dirname(paths.shims_dir()))
    installed_under = (f"{data}/", f"{paths.home()}/.local/opt/", f"{paths.home()}/opt/")
    return [folder] if folder.startswith(installed_under) else []
