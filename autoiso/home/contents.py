"""What a sandbox has of the real home. It is worked out again only when a file behind it has changed."""

import marshal
import os
from typing import NamedTuple

from autoiso.base import files, paths
from autoiso.home.stamps import Stamps
from autoiso.state.private_files import PrivateFile

_MOST_REMEMBERED = 100


class Contents(NamedTuple):
    mounts: list[tuple[str, str, str, str]]  # Each has the fields of a `Mount`.
    stand_ins: dict[str, bytes | None]  # These lie over a file. With None, it cannot be read.
    copied: set[str]
    blanked: dict[str, list[tuple[int, str]]]  # This has each line's number, and its text inside.
    entered: dict[str, str]
    by_environment: set[str]  # These have entered only because of the pane's variables.
    left_out: dict[str, str]
    installations: set[str]
    histories: dict[str, str]
    in_writable: list[str]
    notices: list[str]
    restored: list[str]  # These files of the private home are copied again if the sandbox removes them.
    version: str  # It differs whenever the copies do.

    @classmethod
    def empty(cls) -> Contents:
        return cls([], {}, set(), {}, {}, set(), {}, set(), {}, [], [], [], "")


class Copy(NamedTuple):
    source: str  # This is its path on the host, and inside.
    content: bytes  # It is the text of a link, if the mode is 0.
    mode: int
    name: str = ""


class Update(NamedTuple):
    """What must be written into the private home before the contents are true."""

    key: str
    stamps: Stamps
    copies: dict[PrivateFile, Copy]
    folders: list[PrivateFile]
    notices: list[str]


def claude_state_file() -> str:
    return f"{os.environ.get('CLAUDE_CONFIG_DIR') or paths.home()}/.claude.json"


def version_file(owner: str) -> str:
    return f"{paths.copies_dir(owner)}/version"


def _folder() -> str:
    return f"{paths.runtime_dir()}/homes"


def recall(key: str, owner: str) -> Contents | None:
    try:
        fields, stamps = marshal.loads(files.try_read(f"{_folder()}/{key}.cache", 1 << 28) or b"")
    except EOFError, ValueError, TypeError:
        return None
    contents = Contents(*fields)
    is_applied = files.try_read(version_file(owner)) == contents.version.encode()
    is_whole = all(map(os.path.lexists, contents.restored))
    return contents if is_applied and is_whole and Stamps(*stamps).are_current() else None


def is_current(key: str, contents: Contents, owner: str) -> bool:
    recalled = recall(key, owner)
    return recalled is not None and (recalled.version, recalled.mounts) == (contents.version, contents.mounts)


def remember(contents: Contents, update: Update, owner: str) -> None:
    names = files.names(_folder())
    for name in names if len(names) >= _MOST_REMEMBERED else ():
        files.remove(f"{_folder()}/{name}")
    files.write(version_file(owner), contents.version.encode(), durable=False)
    files.write(
        f"{_folder()}/{update.key}.cache", marshal.dumps((tuple(contents), update.stamps.fields())), durable=False
    )
