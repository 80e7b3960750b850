"""Adding to a marker's text, keeping its comments, layout and line endings."""

import codecs

import tomlkit

from autoiso.rules.keys import Key
from autoiso.rules.parse import decode

TEMPLATE = """\
# Panes and shells in this tree open in a sandbox. An empty file is enough for that.
# What tightens applies at once; what loosens waits for `autoiso trust`.

[files]
# read = ["~/datasets"]
# write = ["../shared"]
# deny = [".env*", "!.env.example"]

[network]
# internet = ["example.com"]
# local = false
"""


def with_items(content: bytes, file: str, key: Key, items: list[str], are_wanted: bool = True) -> bytes:
    """`content` with `items` added to the list at the dotted `key`, or taken out of it."""
    text = decode(content, file)
    document = tomlkit.parse(text.replace("\r\n", "\n"))
    section, name = key.section, key.word
    table = document.setdefault(section, tomlkit.table()) if section else document
    if not isinstance(table.get(name), list):
        table[name] = tomlkit.array()
    for item in items:
        if are_wanted and item not in table[name]:
            table[name].append(item)
        elif not are_wanted and item in table[name]:
            table[name].remove(item)
    edited = document.as_string()
    mark = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
    return mark + (edited.replace("\n", "\r\n") if "\r\n" in text else edited).encode()
