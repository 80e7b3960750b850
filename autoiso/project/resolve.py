"""From a folder to its markers and its project. Every launch runs this, so it reads no marker."""

import os

from autoiso.base import files, paths
from autoiso.project import admin, repository
from autoiso.state import path_sets
lazy from autoiso.linux import walk

# Folders that hold other people's and other programs' files. Their children can be projects.
_SHARED = frozenset(
    "/tmp /var /var/tmp /var/lib /home /root /mnt /media /opt /srv /usr/src /usr/local/src /run/media".split()
)
_SYSTEM = frozenset("bin boot dev etc lib lib32 lib64 nix proc run sbin sys usr".split())
_COLLECTION_DEPTH = 2


class Location:
    """Where a launch stands. `project` is "" where nothing may be writable."""

    def __init__(self, cwd: str, marked: list[str], project: str) -> None:
        self.cwd = cwd
        self.marked = marked  # folders with a marker, outermost first
        self.project = project
        self.common_git_dir = repository.worktree_common_dir(project) if project else None
        is_by_main_checkout = marked == [project] and repository.main_checkout(project) and not _is_marked_here(project)
        self.markers = [] if is_by_main_checkout else [os.path.join(folder, paths.MARKER) for folder in marked]

    @property
    def anchor(self) -> str:
        """The outermost folder that resolves as `cwd` does."""
        return max([self.project or self.cwd, *self.marked], key=len)

    @property
    def folders_with_state(self) -> list[str]:
        return [*self.marked, (self.common_git_dir or "").removesuffix("/.git"), self.project]

    @property
    def is_collection(self) -> bool:
        return self.project in path_sets.COLLECTIONS and self.project not in path_sets.WHOLE

    @property
    def name(self) -> str:
        return os.path.basename(self.project) + " (collection)" * self.is_collection if self.project else "no project"

    @property
    def switch_name(self) -> str:
        """What `autoiso off` turns off."""
        return self.project or self.anchor

    @property
    def is_required(self) -> bool:
        main = repository.main_checkout(self.project) if self.project else ""
        return not {*self.marked, *(paths.lineage(main) if main else ())}.isdisjoint(admin.required_folders())

    @property
    def is_off(self) -> bool:
        return self.switch_name in path_sets.OFF and admin.allows("off") and not self.is_required

    def tree_identity(self) -> str:
        """Changes when the project's folder is replaced by another of the same name."""
        inode = ""
        if self.project:
            info = os.stat(self.project)
            inode = f"{info.st_dev}:{info.st_ino}"
        return "\0".join([self.project, inode, self.common_git_dir or ""])


def is_marked(folder: str) -> bool:
    has_file = files.exists(os.path.join(folder, paths.MARKER))
    return has_file or folder in path_sets.MARKED or os.path.lexists(os.path.join(folder, paths.MARKER_NOTE))


def _is_marked_here(folder: str) -> bool:
    return is_marked(folder) or folder in admin.required_folders()


def folders_with_markers(cwd: str) -> list[str]:
    required = admin.required_folders()
    return [folder for folder in reversed(paths.lineage(cwd)) if folder in required or is_marked(folder)]


def marked_folders(cwd: str) -> list[str]:
    """A linked worktree of a marked repository counts as marked, wherever it lies."""
    if marked := folders_with_markers(cwd):
        return marked
    mains = ((folder, repository.main_checkout(folder)) for folder in paths.lineage(cwd))
    return [folder for folder, main in mains if main and folders_with_markers(main)][:1]


def locate(cwd: str, marked: list[str] | None = None) -> Location:
    marked = marked_folders(cwd) if marked is None else marked
    return Location(cwd, marked, _project(cwd, marked))


def can_be_project(folder: str) -> bool:
    home = paths.home()
    if paths.is_within(home, folder) or folder in _SHARED:
        return False
    if paths.is_within(folder, home) and home != "/":
        return not folder.startswith(f"{home}/.") or _is_in_kept_worktree(folder, home)
    # $HOME may have been pointed elsewhere; the account's own home still holds the keys.
    if folder.startswith(("/home/", "/root/")) and (folder.count("/") <= 2 or "/." in folder):
        real_home = paths.account_home()
        if paths.is_within(real_home, folder) or folder.startswith(f"{real_home}/."):
            return False
    return folder.split("/")[1] not in _SYSTEM or folder.startswith(("/usr/src/", "/usr/local/src/", "/run/media/"))


def _is_in_kept_worktree(folder: str, home: str) -> bool:
    """Agents and orchestrators keep worktrees below their dot-folders."""
    if paths.is_within(folder, paths.state_dir()):
        return False
    return any(map(repository.main_checkout, paths.lineage(folder)[: -len(paths.lineage(home)) - 1]))


def _project(cwd: str, marked: list[str]) -> str:
    top = marked[0] if marked else "/"
    candidates = [f for f in paths.lineage(cwd) if len(f) >= len(top) and can_be_project(f)]
    if not candidates or candidates[0] != cwd:
        return ""
    for folder in reversed(marked):
        if folder in path_sets.WHOLE and folder in candidates:
            return folder
    # A pane in a collection's own folder could plant a .git there to capture every child.
    roots = [f for f in candidates if repository.is_root(f) and f not in path_sets.COLLECTIONS]
    if roots:
        project = roots[0]
        for outer in roots[1:]:
            if repository.is_submodule_of(project, outer):
                project = outer
        return project
    if not marked:
        return cwd
    nearest = marked[-1]
    if nearest in candidates and (nearest == cwd or nearest not in path_sets.COLLECTIONS):
        return nearest
    return [folder for folder in candidates if len(folder) > len(nearest)][-1]


def repositories_under(top: str) -> list[str]:
    """Repositories among a folder's children and grandchildren."""
    found = []
    try:
        for folder in walk.walk(top):
            for name, is_folder in list(folder.entries.items()):
                child = f"{folder.path}/{name}"
                is_repository = is_folder and name != ".git" and os.path.lexists(f"{child}/.git")
                if is_repository:
                    found.append(child)
                if is_repository or name == ".git" or folder.depth + 1 >= _COLLECTION_DEPTH:
                    del folder.entries[name]
    except walk.TooLarge:
        pass  # What was found so far still counts.
    return found


def note_collections(location: Location) -> None:
    """Record each marked folder that turns out to hold repositories."""
    for folder in location.marked:
        if folder in path_sets.COLLECTIONS or not can_be_project(folder):
            continue
        if any(repository.is_root(f) for f in paths.lineage(folder) if _in_tree(f, location)):
            continue
        below = [f for f in paths.lineage(location.cwd) if len(f) > len(folder)]
        if any(map(repository.is_root, below)) or repositories_under(folder):
            path_sets.COLLECTIONS.add(folder)


def _in_tree(folder: str, location: Location) -> bool:
    return len(folder) >= len(location.marked[0]) and can_be_project(folder)


def could_be_planted(path: str) -> bool:
    """Whether a sandbox or a cloned repository could have written what is at this real path."""
    folders = paths.lineage(path)
    if any(folder in path_sets.WRITABLE for folder in folders) or f"{paths.state_dir()}/projects" in folders:
        return True
    parents = folders[1:]
    if not parents or not can_be_project(parents[0]):
        return False
    return any(can_be_project(folder) and is_marked(folder) for folder in parents)


def unplanted(folders: list[str]) -> list[str]:
    """A search path without the folders that a project controls."""
    return [f for f in folders if f.startswith("/") and not could_be_planted(f"{paths.real(f)}/program")]
