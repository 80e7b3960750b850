"""From TOML to rules, each with its line."""

import re
from bisect import bisect
from typing import Any
lazy import tomllib
lazy from difflib import get_close_matches

from autoiso.base.errors import Refusal
from autoiso.rules import schema
from autoiso.rules.keys import Key
from autoiso.rules.rule import Rule
from autoiso.rules.schema import Shape

# Comments and strings, so that what they hold is not mistaken for a key, then bare words.
_TOKEN = r'''(?s)#[^\n]*|"""(.*?)"""|\'\'\'(.*?)\'\'\'|"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([\w-]+)'''


def decode(content: bytes, file: str) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Refusal(f"{file}:{line}: is not UTF-8 text", "Save it as UTF-8.") from None


def parse(content: bytes, file: str, keys: dict[Key, Shape] = schema.MARKER) -> list[Rule]:
    text = decode(content, file)
    if not text.strip():
        return []
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        cause, _, place = str(error).partition(" (at ")
        line = int(place.split()[1].rstrip(",")) if place.startswith("line") else text.rstrip().count("\n") + 1
        hint = "Correct it with `autoiso edit`." if keys is schema.MARKER else "Correct that line."
        raise Refusal(f"{file}:{line}: is not valid TOML: {cause}", hint) from None
    return _Reader(file, keys, _Lines(text)).table(document, "", 0)


class _Lines:
    """Finds where a word stands, since tomllib keeps no positions."""

    def __init__(self, text: str) -> None:
        self.breaks = [match.start() for match in re.finditer("\n", text)]
        self.offsets: dict[str, list[int]] = {}
        for match in re.finditer(_TOKEN, text):
            if match.lastindex:
                self.offsets.setdefault(match[match.lastindex], []).append(match.end())

    def after(self, offset: int, word: object) -> int:
        """The next place of `word`. One that was written with escapes stays at `offset`."""
        offsets = self.offsets.get(str(word), [])
        index = bisect(offsets, offset)
        return offsets[index] if index < len(offsets) else offset

    def number(self, offset: int) -> int:
        return bisect(self.breaks, offset - 1) + 1


class _Reader:
    def __init__(self, file: str, keys: dict[Key, Shape], lines: _Lines) -> None:
        self.file = file
        self.keys = keys
        self.lines = lines
        self.sections = {key.section for key in keys if key.section}

    def table(self, table: dict[str, Any], prefix: str, start: int) -> list[Rule]:
        rules = []
        for word, value in table.items():
            name, offset = prefix + word, self.lines.after(start, word)
            if name == Key.API_KEY and name in self.keys and isinstance(value, dict):
                rules += [self._api_key(each, fields, self.lines.after(offset, each)) for each, fields in value.items()]
            elif name in self.keys:
                rules += self._rules(Key(name), value, offset)
            elif name not in self.sections:
                raise self._error(offset, f'unknown key "{name}"', self._suggestion(name))
            elif isinstance(value, dict):
                rules += self.table(value, f"{name}.", offset)
            else:
                raise self._error(offset, f"{name} must be a table", f"Write [{name}] above its keys.")
        return rules

    def _api_key(self, name: str, fields: Any, offset: int) -> Rule:
        shapes = schema.KEY_FIELDS | (schema.KEY_COMMAND if self.keys is schema.CONFIG else {})
        if not re.fullmatch(schema.VARIABLE_NAME, name) or not isinstance(fields, dict):
            raise self._error(offset, f"{_show(name)} is not a variable with a table", "Write [keys.MY_API_KEY].")
        for field, value in fields.items():
            place, shape = self.lines.after(offset, field), shapes.get(field)
            if shape is None:
                hint = (
                    "Only config.toml can name a command."
                    if field == "command"
                    else f"Known here: {', '.join(shapes)}."
                )
                raise self._error(place, f'unknown key "keys.{name}.{field}"', hint)
            is_list = shape.item and isinstance(value, list) and value and all(map(shape.item.accepts, value))
            if not is_list and not any(type(value) is type(word) and value == word for word in shape.words):
                fault = f"be {_show(value)}"
                if shape.item and isinstance(value, list) and value:
                    fault = f"hold {_show(next(each for each in value if not shape.item.accepts(each)))}"
                raise self._error(place, f"keys.{name}.{field} cannot {fault}", f"Give {shape.expected}.")
        words = (
            name,
            str(fields.get("allow", "")).lower(),
            " ".join(fields.get("hosts", ())),
            *fields.get("command", ()),
        )
        return Rule(Key.API_KEY, words, self.file, (self.lines.number(offset),))

    def _rules(self, name: Key, value: Any, offset: int) -> list[Rule]:
        shape = self.keys[name]
        if any(type(value) is type(word) and value == word for word in shape.words) or (
            shape.single and shape.item and shape.item.accepts(value)
        ):
            return [Rule(name, value, self.file, (self.lines.number(offset),))]
        if shape.item is None or shape.single or not isinstance(value, dict if shape.table else list):
            raise self._error(offset, f"{name} cannot be {_show(value)}", f"Give {shape.expected}.")
        key_line, lines = self.lines.number(offset), []
        items: list[Any] = []
        for word in value:
            offset = self.lines.after(offset, word)
            item = value[word] if shape.table else word
            if shape.table and not re.fullmatch(schema.VARIABLE_NAME, word):
                raise self._error(offset, f"{_show(word)} is not a variable name", "Use letters, digits and _.")
            if not shape.item.accepts(item):
                raise self._error(offset, f"{name} cannot hold {_show(item)}", f"Give {shape.item.expected}.")
            items.append((word, item) if shape.table else item)
            lines.append(self.lines.number(offset))
        if shape.whole:
            return [Rule(name, tuple(items), self.file, tuple(lines or [key_line]))]
        return [Rule(name, item, self.file, (line,)) for item, line in zip(items, lines, strict=True)]

    def _suggestion(self, name: str) -> str:
        section, _, word = name[:100].rpartition(".")
        neighbours = [key.word for key in self.keys if key.section == section]
        if not section:
            neighbours += sorted(self.sections)
        for key in self.keys:
            if key.word == word:
                place = f"under [{key.section}]" if key.section else "above the first [table]"
                return f'"{word}" belongs {place}.'
        if close := get_close_matches(word.lower(), neighbours, 1):
            return f'Did you mean "{close[0]}"?'
        return f"Known here: {', '.join(neighbours)}."

    def _error(self, offset: int, cause: str, hint: str) -> Refusal:
        return Refusal(f"{self.file}:{self.lines.number(offset)}: {cause}", hint)


def _show(value: Any) -> str:
    if isinstance(value, dict | list):
        return "a table" if isinstance(value, dict) else "a list" if value else "an empty list"
    return f'"{value[:60]}"' if isinstance(value, str) else str(value).lower()
