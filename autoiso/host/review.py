"""Listing, accepting and reverting what the guard has put up for review."""

import difflib
import os
import tempfile

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
from autoiso.guard import last_sweep
from autoiso.launcher import sweeps
from autoiso.linux import entries
from autoiso.linux.entries import Entry
from autoiso.project import git_config
from autoiso.project.resolve import Location
from autoiso.state import path_sets, reviews
from autoiso.state.reviews import Item, ReviewQueue

# difflib's cost is quadratic at worst.
_MAX_DIFFED_LINES = 5000


def known_projects() -> list[str]:
    folder = f"{paths.state_dir()}/projects"
    return [os.fsdecode(files.read(f"{folder}/{name}/project") or b"") for name in files.names(folder)]


def pending(location: Location) -> list[tuple[ReviewQueue, Item]]:
    """This project's entries, and those of projects above and below it, such as a collection's."""
    here = location.project or location.cwd
    projects = [p for p in known_projects() if p and (paths.is_within(p, here) or paths.is_within(here, p))]
    found = []
    for project in projects:
        sweeps.sweep(project, is_thorough=True)
        with tempfile.TemporaryDirectory(prefix="autoiso-") as scratch:
            last_sweep.after_crashes(project, scratch)
        book = ReviewQueue(project)
        for item in book.items():
            if item.kind == reviews.CHANGED and item.time and (now := entries.read(item.path)) != item.after:
                book.changed(item.path, item.before, now)
        found += [(book, item) for item in book.items()]
    return found


def _lines(entry: Entry | None) -> list[str]:
    if entry is None:
        return []
    if entry.is_regular:
        return ["(executable)"] * (entry.kind == entries.PROGRAM) + entry.content.removesuffix("\n").split("\n")
    return [f"({entry.kind}: {entry.content})" if entry.content else f"({entry.kind})"]


def diff(item: Item) -> list[str]:
    before, after = _lines(item.before), _lines(item.after)
    if len(before) + len(after) > _MAX_DIFFED_LINES:
        return [f"-{line}" for line in before] + [f"+{line}" for line in after]
    return list(difflib.unified_diff(before, after, lineterm=""))[2:]


def accept(book: ReviewQueue, item: Item) -> None:
    """The acceptance is recorded first, or a running guard would set it aside again."""
    if item.kind == reviews.SETTINGS and item.after:
        added = git_config.parse(item.after.data) or []
        for setting in added:
            path_sets.ACCEPTED.add(reviews.acceptance(item.path, setting))
        current = entries.read(item.path)
        if current is None or not current.is_regular:
            raise Refusal(f"{item.path} is gone", f"Drop the entry with `autoiso review --revert {item.id}`.")
        # Appended, a setting overrides a single value and adds to a list, and the other lines stay as they are.
        entries.overwrite(item.path, current.data + b"\n" * (not current.data.endswith(b"\n")) + item.after.data)
    elif item.kind == reviews.SET_ASIDE and item.after:
        if not item.after.is_regular and item.after.kind != entries.LINK:
            raise Refusal(f"{item.path} cannot be shown, so it is not put back", f"It is at {book.kept_copy(item)}.")
        path_sets.ACCEPTED.add(reviews.acceptance(item.path, item.after))
        entries.put(item.path, item.after)
    elif item.time:
        _require_unchanged(item)
    book.close(item)


def revert(book: ReviewQueue, item: Item) -> None:
    if item.kind == reviews.CHANGED and item.time:
        _require_unchanged(item)
        earlier = item.before if item.before and item.before.kind != entries.OTHER else None
        path_sets.ACCEPTED.add(reviews.acceptance(item.path, earlier))
        if item.after:
            entries.move(item.path, book.kept_copy(item))
        if earlier:
            files.make_private_dirs(os.path.dirname(item.path), 0o755)
            entries.put(item.path, earlier)
    book.close(item)


def _require_unchanged(item: Item) -> None:
    if entries.read(item.path) != item.after:
        raise Refusal(f"{item.path} has changed since it was shown", "Run `autoiso review` again.")
