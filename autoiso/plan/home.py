"""The private home, and the user's files that lie over it."""

import os

from autoiso import paths
from autoiso.errors import Refusal
from autoiso.plan import links
from autoiso.plan import view as kinds
from autoiso.plan.view import Mount, View
from autoiso.policy.model import Policy


def add_private_folders(view: View, project: str) -> None:
    if paths.home() == "/":
        raise Refusal("the home folder is /, which a sandbox cannot replace", "Set HOME to a folder of your own.")
    stored = paths.project_dir(project)
    view.add(Mount(kinds.PRIVATE, paths.home(), "the private home", f"{stored}/home"))
    view.add_links(links.follow(os.environ.get("HOME", "/")), "the private home")
    view.add(Mount(kinds.PRIVATE, "/var/tmp", "the project's own", f"{stored}/var-tmp"))


def add_dotfiles(view: View, policy: Policy) -> None:
    for path in policy.dotfiles:
        trail = links.follow(path)
        if not trail.planted_link():
            view.offer(trail, "dotfile")
