"""Reading and writing git's config format."""

import os
import re
from functools import lru_cache

from autoiso.project import programs

type Setting = tuple[str, str | None]


# With these variables git reads no config but the one that it is given.
ISOLATED = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull, "GIT_DIR": os.devnull, "LC_ALL": "C"}


@lru_cache(maxsize=16)
def parse(content: bytes) -> list[Setting] | None:
    """Keys and values in order, includes not followed. None if git cannot parse it."""
    if not content:
        return []
    git = programs.find("git")
    options = ["config", "--file", "-", "--no-includes", "--list", "-z"]
    printed = programs.output([git, *options], ISOLATED, content) if git else None
    if printed is None:
        return None
    parts = (entry.partition("\n") for entry in os.fsdecode(printed).split("\0")[:-1])
    return [(key, value if has_value else None) for key, has_value, value in parts]


def by_key(settings: list[Setting]) -> dict[str, list[str | None]]:
    grouped: dict[str, list[str | None]] = {}
    for key, value in settings:
        grouped.setdefault(key, []).append(value)
    return grouped


def split(key: str) -> tuple[str, str, str]:
    """Section, subsection and variable."""
    section, _, rest = key.partition(".")
    subsection, _, variable = rest.rpartition(".")
    return section, subsection, variable


def serialize(settings: list[Setting]) -> bytes:
    lines, header = [], ""
    for key, value in settings:
        section, subsection, variable = split(key)
        wanted = f"[{section} {_quoted(subsection)}]" if key.count(".") > 1 else f"[{section}]"
        if wanted != header:
            lines.append(header := wanted)
        plain = value and re.fullmatch(r"[\w/:.*+@~-]+", value)
        lines.append(f"\t{variable}" if value is None else f"\t{variable} = {value if plain else _quoted(value)}")
    return os.fsencode("".join(f"{line}\n" for line in lines))


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
