"""Facts about paths that the host remembers: one file each, so that a launch reads only its own."""

import os

from autoiso.base import files, paths
lazy from autoiso.base.moves import Move

_PATH_MAX = 4096


class PathSet:
    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def folder(self) -> str:
        return f"{paths.state_dir()}/{self.name}"

    def file(self, path: str) -> str:
        return f"{self.folder}/{paths.digest(path)}"

    def __contains__(self, path: str) -> bool:
        return files.exists(self.file(path))

    def add(self, path: str) -> None:
        if path not in self:
            files.write(self.file(path), os.fsencode(path))

    def discard(self, path: str) -> None:
        files.remove(self.file(path))

    def follow(self, move: Move) -> None:
        """What was true of a path is true of its new name too."""
        for path in self.members():
            self.add(move(path))

    def members(self) -> list[str]:
        return [os.fsdecode(files.read(f"{self.folder}/{name}") or b"") for name in files.names(self.folder)]


class _MirroredPathSet(PathSet):
    """Stored under each member's own path, which a shell hook can test without forking."""

    def file(self, path: str) -> str:
        return f"{self.folder}{path.rstrip('/')}/{paths.MARKER}"

    def __contains__(self, path: str) -> bool:
        return len(os.fsencode(self.file(path))) < _PATH_MAX and super().__contains__(path)


# Folders whose marker was seen. They stay marked if it disappears.
MARKED = _MirroredPathSet("marked")
# Marked folders that hold repositories. Each child is a project of its own.
COLLECTIONS = PathSet("collections")
# Marked folders with an approved `project = "marker"`.
WHOLE = PathSet("whole")
# Everything that some sandbox could write. Links and programs there may be planted.
WRITABLE = PathSet("writable")
# Not paths, but names: agents whose login is shared between sandboxes.
SHARED_LOGINS = PathSet("shared-logins")
# Denied files that were renamed while masked. They stay hidden under the new name.
RENAMED = PathSet("renamed")
# What the person accepted in `autoiso review`; see `reviews.acceptance`.
ACCEPTED = PathSet("accepted")
# Projects that the person has turned off.
OFF = PathSet("off")
