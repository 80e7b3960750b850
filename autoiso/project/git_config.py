"""Writing git's config format."""

import os
import re

Setting = tuple[str, str | None]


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
