"""The private home, and the user's files that lie over it."""

import os

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.bubblewrap.view import Kind, Mount, View
from autoiso.plan import keyrings, toolchains
from autoiso.plan.dotfiles import Dotfiles
from autoiso.policy.model import Policy
from autoiso.project import links, wrapped
from autoiso.rules.keys import Key
from autoiso.state.tickets import Inputs


def add_private_folders(view: View, project: str) -> None:
    if paths.home() == "/":
        raise Refusal("the home folder is /, which a sandbox cannot replace", "Set HOME to a folder of your own.")
    stored = paths.project_dir(project)
    view.add(Mount(Kind.PRIVATE, paths.home(), "the private home", f"{stored}/home"))
    view.add_links(links.follow(os.environ.get("HOME", "/")), "the private home")
    view.add(Mount(Kind.PRIVATE, "/var/tmp", "the project's own", f"{stored}/var-tmp"))


def add_user_files(view: View, policy: Policy) -> Dotfiles:
    home = policy.home
    for path in home[Key.HOME_TOOLS]:
        toolchains.add_tool(view, path)
    for folder in dict.fromkeys([*home[Key.HOME_COMMANDS], *toolchains.folders_on_path()]):
        toolchains.add_commands(view, folder)
    for name in sorted(policy.programs):
        if program := wrapped.find(name):
            toolchains.add_program(view, program)
    # Like their content, the variables that dotfiles name count when a sandbox starts, not for each pane.
    dotfiles = Dotfiles(view, Inputs(), home[Key.HOME_TOOLS], home[Key.HOME_SEED])
    for path in home[Key.HOME_DOTFILES]:
        dotfiles.add(path)
    for folder in home[Key.HOME_COMMANDS]:
        dotfiles.blank_scripts(folder)
    keyrings.add_ssh(dotfiles, policy)
    dotfiles.folders += home[Key.HOME_FOLDERS]
    dotfiles.cache.save()
    return dotfiles
