"""One marked block in a file of the user's. The block itself says how to take it out again."""

import os
import re
from typing import NamedTuple

from autoiso.base import files, paths
from autoiso.base.errors import Refusal

_START, _END = b"# >>> autoiso >>>", b"# <<< autoiso <<<"
_CREATED, _NO_NEWLINE = b" (this file is new)", b" (the line above had no line break)"
_BLOCK = re.compile(rb"(?ms)^" + _START + rb"([^\r\n]*).*?^" + _END + rb"\r?\n?")


class Change(NamedTuple):
    path: str
    before: bytes | None
    after: bytes | None

    @property
    def is_possible(self) -> bool:
        """A read-only file is usually generated, as by home-manager, so the change belongs in its source."""
        real = paths.real(self.path)
        if self.before is None:
            return True
        return bool(os.stat(real).st_mode & 0o200) and all(os.access(p, os.W_OK) for p in (real, os.path.dirname(real)))

    def apply(self) -> None:
        if files.read(self.path) != self.before:
            raise Refusal(f"{self.path} changed meanwhile", "Run the command again.")
        if self.after is None:
            files.remove(self.path)
        else:
            files.rewrite(self.path, self.after)


def _find(path: str, content: bytes) -> re.Match[bytes] | None:
    match = _BLOCK.search(content)
    if content.count(_START) != bool(match):
        line = content.count(b"\n", 0, content.index(_START)) + 1
        raise Refusal(f"{path}:{line}: autoiso's block is repeated, or has lost its last line", "Remove it by hand.")
    return match


def with_block(path: str, lines: list[str]) -> Change:
    before = files.read(path)
    content = before or b""
    body = b"\n" + os.fsencode("\n".join(lines)) + b"\n" + _END + b"\n"
    if match := _find(path, content):
        return Change(path, before, content[: match.start()] + _START + match[1] + body + content[match.end() :])
    if content and not content.endswith(b"\n"):
        return Change(path, before, content + b"\n" + _START + _NO_NEWLINE + body)
    return Change(path, before, content + _START + (_CREATED if before is None else b"") + body)


def without_block(path: str) -> Change:
    before = files.read(path)
    match = _find(path, before or b"")
    if before is None or match is None:
        return Change(path, before, before)
    head, tail = before[: match.start()], before[match.end() :]
    rest = head.removesuffix(b"\n") if match[1] == _NO_NEWLINE and not tail else head + tail
    return Change(path, before, None if match[1] == _CREATED and not rest else rest)
