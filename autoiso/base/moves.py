"""Paths that the host has changed by renaming a folder."""

from autoiso.base import paths


class Move:
    def __init__(self, folders: dict[str, str]) -> None:
        """By its earlier path, each folder has its later one."""
        self.folders = folders

    def __bool__(self) -> bool:
        return any(earlier != later for earlier, later in self.folders.items())

    def __call__(self, path: str) -> str:
        """The innermost folder decides, since one may have left another."""
        for folder in paths.lineage(path) if self.folders and path.startswith("/") else ():
            if folder in self.folders:
                return self.folders[folder] + path[len(folder) :]
        return path

    def backward(self) -> Move:
        return Move({later: earlier for earlier, later in self.folders.items()})
