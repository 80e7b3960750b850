"""The private home, and the user's files that lie over it."""

import os

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.bubblewrap import view as kinds
from autoiso.bubblewrap.view import Mount, View
from autoiso.plan import keyrings, toolchains
from autoiso.plan.dotfiles import Dotfiles
from autoiso.policy.model import Policy
from autoiso.project import links, wrapped
from autoiso.state.tickets import Inputs


def add_private_folders(view: View, project: str) -> None:
    if paths.home() == "/":
        raise Refusal("the home folder is /, which a sandbox cannot replace", "Set HOME to a folder of your own.")
    stored = paths.project_dir(project)
    view.add(Mount(kinds.PRIVATE, paths.home(), "the private home", f"{stored}/home"))
    view.add_links(links.follow(os.environ.get("HOME", "/")), "the private home")
    view.add(Mount(kinds.PRIVATE, "/var/tmp", "the project's own", f"{stored}/var-tmp"))


def add_user_files(view: View, policy: Policy) -> Dotfiles:
    home = policy.home
    for path in home["tools"]:
        toolchains.add_tool(view, path)
    for folder in dict.fromkeys(home["commands"] + toolchains.folders_on_path()):
        toolchains.add_commands(view, folder)
    for name in policy.programs:
        if program := wrapped.find(name):
            toolchains.add_program(view, program)
    # Like their content, the variables that dotfiles name count when a sandbox starts, not for each pane.
    dotfiles = Dotfiles(view, Inputs(), home["tools"], home["seed"])
    for path in home["dotfiles"]:
        dotfiles.add(path)
    for folder in home["commands"]:
        dotfiles.blank_scripts(folder)
    keyrings.add_ssh(dotfiles, policy)
    dotfiles.folders += home["folders"]
    dotfiles.memo.save()
    return dotfiles
