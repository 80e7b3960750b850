"""Taking the literal secrets out of a text. Everything else stays byte for byte."""

import re
from collections.abc import Collection
from typing import NamedTuple

from autoiso.home.secrets import by_name, by_shape, syntax
from autoiso.home.secrets.by_name import Span
from autoiso.home.secrets.syntax import Syntax

# In this encoding every byte is one character, so any file is read and written back whole.
_BYTES = "latin-1"
_ASSIGNMENTS = {
    Syntax.SHELL: re.compile(rf"""(?<![^\s;"])([A-Za-z_]\w*)=({syntax.SHELL_WORD})""", re.ASCII),
    Syntax.FISH: re.compile(rf"\b(?:set|setenv)(?: +--?\w+)* +(\w+) +({syntax.SHELL_WORD})", re.ASCII),
}


class Blanked(NamedTuple):
    content: bytes
    lines: list[tuple[int, str]]  # Each line on which a secret started, with its number and its new text.
    values: set[bytes]  # These secrets are distinct enough to be looked for in other files.


def _is_distinct(value: str) -> bool:
    is_mixed = re.search(r"\d", value) and re.search(r"[A-Za-z]", value)
    return len(value) >= 8 and bool(is_mixed) and "\n" not in value


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        elif end > start:
            merged.append((start, end))
    return merged


def _of_fish_variables(text: str) -> list[Span]:
    """fish stores punctuation as escapes, which would hide a token's shape."""
    spans = []
    for line in re.finditer(r"(?m)^SETUVAR (?:--\w+ )*(\w+):(.+)", text):
        value = re.sub(r"\\x([2-7][0-9a-f])", lambda escape: chr(int(escape[1], 16)), line[2])
        if blank(f"{line[1]}='{value}'".encode(_BYTES), "").lines:
            spans.append(line.span(2))
    return spans


def blank(content: bytes, path: str, known: Collection[bytes] = ()) -> Blanked:
    """`known` are the secrets that other files hold."""
    text = content.decode(_BYTES)
    kind = syntax.of(path, text)
    spans = _of_fish_variables(text) if path.endswith("/fish_variables") else []
    spans += [*by_name.spans(text, path, kind), *by_shape.spans(text, path, kind)]
    found = (text[start:end] for start, end in spans)
    values = {value.removesuffix("@").partition(":")[2] if value.endswith("@") else value for value in found}
    values = set(filter(_is_distinct, values))
    for value in values | {value.decode(_BYTES) for value in known if value in content}:
        spans += [each.span() for each in re.finditer(re.escape(value), text)]
    spans = _merged(spans)
    if not spans:
        return Blanked(content, [], set())
    lines, number, counted = [], 1, 0
    for start, _ in spans:
        number, counted = number + text.count("\n", counted, start), start
        lines.append(number)
    blanked = _without(text, spans, kind).encode(_BYTES)
    rows = blanked.split(b"\n")
    shown = [(number, rows[number - 1].strip()[:200].decode(errors="replace")) for number in sorted(set(lines))]
    return Blanked(blanked, shown, {value.encode(_BYTES) for value in values})


def _without(text: str, spans: list[Span], kind: Syntax) -> str:
    # No text file has this character, so it can mark where each secret was.
    pieces, position = [], 0
    for start, end in spans:
        pieces += [text[position:start], "\0", "\n" * text.count("\n", start, end)]
        position = end
    marked = "".join([*pieces, text[position:]])
    if kind in _ASSIGNMENTS:
        lines = marked.split("\n")
        marked = "\n".join(_keeping_passed_values(line, kind) if "\0" in line else line for line in lines)
    return marked.replace("\0", "")


def _keeping_passed_values(line: str, kind: Syntax) -> str:
    """A variable that the policy passes keeps its value, though a start-up file assigns it."""

    def rewrite(assignment: re.Match[str]) -> str:
        name, word, before = assignment[1], assignment[2], line[: assignment.start()]
        head = assignment[0].removesuffix(word)
        if "\0" not in word or re.search(rf"\$\{{?{name}\b", word) or syntax.is_comment(before) or "alias " in before:
            return assignment[0]
        is_all_secret = word.strip("$\"'") == "\0"
        if kind is Syntax.FISH:
            return head + (f'"${name}"' if is_all_secret else f"(set -q {name}; and echo ${name}; or echo {word})")
        if syntax.open_quote(before):
            return (
                head + word.replace("\0", f"${{{name}-}}", 1) if word[0] == "\0" and before[-1] == '"' else head + word
            )
        return head + (f'"${{{name}-}}"' if is_all_secret else f"${{{name}-{word}}}")

    return _ASSIGNMENTS[kind].sub(rewrite, line)


def binary_holds_secret(content: bytes) -> bool:
    return by_shape.has_known_shape(content.replace(b"\0", b" ").decode(_BYTES))
