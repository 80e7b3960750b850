"""One state of a project, as a tree of stored folders. Folders that are alike are stored once."""

import json
import stat
from collections.abc import Iterator
from typing import NamedTuple

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.checkpoints.store import Store
from autoiso.state.checkpoint_places import Place

# Every path starts with one of these: the project, or the git directory that a linked worktree shares.
TREE, GIT = "tree", "git"


class Entry(NamedTuple):
    mode: int
    size: int = 0
    content: str | None = None  # It names a file's chunks or a folder's node, or is a link's text. None: not kept.
    stamp: str = ""  # A file with the same stamp need not be read again.

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)


class Node(NamedTuple):
    files: str  # This names their table, which is read only if `signature` no longer fits.
    signature: str
    folders: dict[str, Entry]
    left_out: dict[str, str]  # By name, this says why something was not kept that would be missed.
    has_left_out: bool  # It counts the folders below too.


class Change(NamedTuple):
    path: str
    before: Entry | None
    after: Entry | None


def put_node(store: Store, node: Node) -> str:
    return store.put(json.dumps(node, sort_keys=True).encode())


def put_files(store: Store, table: dict[str, Entry]) -> str:
    return store.put(json.dumps(table, sort_keys=True).encode()) if table else ""


def get_node(store: Store, name: str | None) -> Node:
    if not name:
        return Node("", "", {}, {}, False)
    files, signature, folders, *rest = json.loads(store.get(name))
    return Node(files, signature, {name: Entry(*fields) for name, fields in folders.items()}, *rest)


def get_files(store: Store, name: str) -> dict[str, Entry]:
    return {name: Entry(*fields) for name, fields in json.loads(store.get(name)).items()} if name else {}


def tops(place: Place) -> dict[str, str]:
    return {TREE: place.project} | ({GIT: place.common_git_dir} if place.common_git_dir else {})


def on_host(place: Place, path: str) -> str:
    top, slash, rest = path.partition("/")
    return tops(place)[top] + slash + rest


def in_snapshot(place: Place, real: str) -> str | None:
    return next((top + real[len(at) :] for top, at in tops(place).items() if paths.is_within(real, at)), None)


def limited_to(place: Place, reals: list[str]) -> list[str] | None:
    found = [in_snapshot(place, real) for real in reals]
    if None in found:
        raise Refusal(f"{reals[found.index(None)]} is not in the project", "Name a path within it.")
    return [path for path in found if path] or None


class Snapshot:
    def __init__(self, store: Store, root: str) -> None:
        self.store = store
        self.root = root
        self._listings: dict[str, dict[str, Entry]] = {}

    def listing(self, node: str | None) -> dict[str, Entry]:
        if node and node not in self._listings:
            found = get_node(self.store, node)
            self._listings[node] = get_files(self.store, found.files) | found.folders
        return self._listings[node] if node else {}

    def find(self, path: str) -> Entry | None:
        entry: Entry | None = Entry(stat.S_IFDIR, content=self.root)
        for name in path.split("/"):
            entry = self.listing(entry.content).get(name) if entry and entry.is_folder else None
        return entry

    def read(self, entry: Entry | None) -> bytes:
        return b"".join(self.store.chunks(entry.content or "")) if entry and stat.S_ISREG(entry.mode) else b""

    def files_below(self, top: str) -> Iterator[tuple[str, Entry]]:
        waiting = [(top, self.find(top))]
        while waiting:
            path, entry = waiting.pop()
            if entry and entry.is_folder:
                waiting += [(f"{path}/{name}", each) for name, each in self.listing(entry.content).items()]
            elif entry:
                yield path, entry

    def left_out(self) -> dict[str, str]:
        found: dict[str, str] = {}
        waiting = [("", self.root)]
        while waiting:
            prefix, name = waiting.pop()
            if (node := get_node(self.store, name)).has_left_out:
                found |= {prefix + name: why for name, why in node.left_out.items()}
                waiting += [(f"{prefix}{name}/", entry.content or "") for name, entry in node.folders.items()]
        return found


def changes(store: Store, old: str, new: str) -> list[Change]:
    """Parents come first. Nothing is listed below a folder that the old one did not keep."""
    found = []
    waiting: list[tuple[str, str | None, str | None]] = [("", old, new)]
    while waiting:
        prefix, *names = waiting.pop()
        was, now = (get_node(store, name) for name in names)
        before, after = (
            node.folders | (get_files(store, node.files) if was.files != now.files else {}) for node in (was, now)
        )
        for name in sorted(before.keys() | after.keys()):
            first, second = before.get(name), after.get(name)
            if first and first.content is None:
                found += [] if second and second.content is None else [Change(prefix + name, first, second)]
                continue
            inner = [entry.content if entry and entry.is_folder else None for entry in (first, second)]
            if inner[0] != inner[1]:
                waiting.append((f"{prefix}{name}/", inner[0], inner[1]))
            if (
                not first
                or not second
                or first.mode != second.mode
                or (not all(inner) and first.content != second.content)
            ):
                found.append(Change(prefix + name, first, second))
    return found
