"""Telling whether a push would delete a branch or rewrite its history."""

import hashlib
import re
from typing import NamedTuple

from autoiso.project import git_config, programs

_COMMAND = re.compile(rb"([0-9a-f]{40,64}) ([0-9a-f]{40,64}) ([^\0\n]+)(?:\0.*)?\n?", re.DOTALL)
_MOST_COMMITS = 100_000


class Update(NamedTuple):
    old: str
    new: str
    ref: bytes

    @property
    def deletes(self) -> bool:
        return not self.new.strip("0")


def updates(start: bytes) -> list[Update] | None:
    """The commands at the start of a request's body. None if they cannot be read, as in a signed push."""
    found: list[Update] = []
    offset = 0
    while re.fullmatch(rb"[0-9a-f]{4}", head := start[offset : offset + 4]):
        if not (size := int(head, 16)):
            return found
        line = start[offset + 4 : offset + size]
        if command := _COMMAND.fullmatch(line):
            found.append(Update(command[1].decode(), command[2].decode(), command[3]))
        elif not re.fullmatch(rb"shallow [0-9a-f]{40,64}\n?", line):
            return None
        offset += size
    return None


def is_fast_forward(update: Update, git_dir: str) -> bool:
    """A sandbox can write the objects, so each commit on the way is checked against its name."""
    if not update.old.strip("0") or update.old == update.new:
        return not update.deletes
    git = [programs.require("git"), "--no-replace-objects", "-c", "protocol.allow=never"]
    env = git_config.ISOLATED | {"GIT_DIR": git_dir, "GIT_NO_LAZY_FETCH": "1"}
    walk = ["rev-list", f"--max-count={_MOST_COMMITS}", "--ancestry-path", f"{update.old}..{update.new}"]
    names = programs.output([*git, *walk], env) or b""
    printed, parents = programs.output([*git, "cat-file", "--batch"], env, names) or b"", {}
    offset = 0
    while header := re.compile(rb"([0-9a-f]+) commit (\d+)\n").match(printed, offset):
        content, offset = printed[header.end() : header.end() + int(header[2])], header.end() + int(header[2]) + 1
        hashed = hashlib.new("sha1" if len(header[1]) == 40 else "sha256", b"commit %d\0%b" % (len(content), content))
        lines = re.match(rb"tree \w+\n((?:parent \w+\n)*)", content)
        parents[hashed.hexdigest()] = lines[1].decode().split()[1::2] if lines else []
    waiting = [update.new]
    while waiting and waiting[-1] != update.old:
        waiting += parents.pop(waiting.pop(), [])
    return bool(waiting)
