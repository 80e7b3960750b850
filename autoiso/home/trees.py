"""Quick looks at a folder, to tell what it is."""

import os
from contextlib import suppress

from autoiso.linux import walk

_SMALL_ENTRIES, _SMALL_BYTES = 400, 4 << 20
_LOOKED_AT = 2000
CODE_SUFFIXES = tuple(".sh .bash .zsh .fish .zsh-theme .py .rb .js .mjs .cjs .ts .lua .vim .pl .el .so .jar".split())


def names(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def is_small(top: str) -> bool:
    size = 0
    try:
        for folder in walk.walk(top, _SMALL_ENTRIES):
            folder.entries.pop(".git", None)
            size += sum(os.lstat(f"{folder.path}/{name}").st_size for name in folder.entries)
    except walk.TooLarge, OSError:
        return False
    return size <= _SMALL_BYTES


def is_program(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def is_code(path: str, is_folder: bool) -> bool:
    """A folder counts if it has code at its top. A module may well be called `cache` or `view`."""
    if not is_folder:
        return is_program(path)
    return not path.endswith("/.git") and any(name.endswith(CODE_SUFFIXES) for name in names(path))


def holds_code(top: str) -> bool:
    with suppress(walk.TooLarge):
        for folder in walk.walk(top, _LOOKED_AT):
            folder.entries.pop(".git", None)
            for name, is_folder in folder.entries.items():
                if not is_folder and (name.endswith(CODE_SUFFIXES) or is_program(f"{folder.path}/{name}")):
                    return True
    return False
