"""The version of one file that a sandbox gets."""

from collections.abc import Collection
from fnmatch import fnmatchcase
from typing import Any

from autoiso.home import formats
from autoiso.home.secrets import blanking
from autoiso.home.secrets.blanking import Blanked

_UTF_16 = (b"\xff\xfe", b"\xfe\xff")


class Withheld(Exception):
    """The file cannot come. The argument says why."""


def is_text(content: bytes) -> bool:
    return b"\0" not in content


def screen(content: bytes, path: str, known: Collection[bytes] = (), passed: Collection[str] = ()) -> Blanked:
    """`known` are the secrets of other files, and `passed` the variables that the policy passes."""
    if not is_text(content):
        if content.startswith((*_UTF_16, b"SQLite")):
            raise Withheld("it cannot be searched for secrets")
        is_program = content.startswith(b"\x7fELF")
        if any(value in content for value in known) or (not is_program and blanking.binary_holds_secret(content)):
            raise Withheld("it is no text, and holds a secret")
        return Blanked(content, [], set())
    blanked = blanking.blank(content, path, known)
    if not blanked.lines or formats.parse(content, path) is None:
        return blanked
    if (parsed := formats.parse(blanked.content, path)) is None:
        raise Withheld(f"it would not parse without the secret on line {blanked.lines[0][0]}")
    if _drop_emptied_variables(parsed, passed):
        return blanked._replace(content=formats.serialize(parsed, path))
    return blanked


def _drop_emptied_variables(settings: dict[str, Any], passed: Collection[str]) -> bool:
    """An agent's `env` table would otherwise empty a variable that the policy passes."""
    variables = settings.get("env")
    if not isinstance(variables, dict):
        return False
    emptied = [name for name in variables if variables[name] == "" and any(fnmatchcase(name, each) for each in passed)]
    for name in emptied:
        del variables[name]
    return bool(emptied)
