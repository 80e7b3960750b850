"""Literals that a name marks as secret: in assignments, options, headers, queries and tables."""

import os
import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache

from autoiso.home.secrets import randomness, syntax
from autoiso.home.secrets.syntax import Syntax

type Span = tuple[int, int]


class Grade(IntEnum):
    HARMLESS = 0
    MAYBE = 1  # Such a name also serves for key bindings, ids and modes.
    TOKEN = 2
    PASSWORD = 3  # Any word can be one.


_HINT = re.compile(
    r"token|secret|pass|key|auth|cred|session|cookie|bearer|basic|salt|(?:pat|pin|sig|pwd?|dsn)(?![a-z])"
)
_GRADES = [
    (Grade.PASSWORD, r".*(?:passw(?:or)?d|passphrase|passcode)|(?:ssh|smtp|db|pg|sudo|user)?pass|pwd?"),
    (
        Grade.TOKEN,
        r".*(?:token|secret|credential|(?:api|access|secret|private|master|license)key)|authorization|bearer",
    ),
    (Grade.MAYBE, r".*key|tokens|secrets|credentials|creds?|o?auth|session|cookie|pat|pin|sig|dsn|salt|basic"),
]
_KINDS_OF_KEY = frozenset("api access secret private master license app client encryption auth admin".split())
# A name that ends so says where a secret is or how it is used.
_ABOUT_A_SECRET = frozenset(
    "file files path dir folder sock socket cmd command helper url uri endpoint host name names id ids type length "
    "limit timeout ttl env var variable store storage prompt color colour style format regex pattern header method "
    "provider mode count icon symbol foreground background bindings binding binds map field label message text source "
    "backend program script location fingerprint hash prefix separator authentication scope scopes "
    "user username".split()
)
_SECRET_FILE = re.compile(
    r"(?i)(?:^|[._-])(?:secrets?|credentials?|tokens|passwords|private|api.?keys)(?:$|[._-])|\.env\b"
)
_NAME_START, _NAME_END = re.compile(r"[\w.-]{0,100}\Z", re.ASCII), re.compile(r"[\w.-]{0,100}", re.ASCII)
_ASSIGNS = re.compile(
    r"""(?:\\?["']\]?|\](?==))?"""
    r"(?:(?:: ?(?:str|string|String))?[ \t]*(?::=|:-|=>|=(?![=~])|:(?![:/]))[ \t]*|"
    r">\s*(?:<!\[CDATA\[)?(?=[^<>]{1,300}(?:\]\]>)?\s*</))"
)
_PAIRED = re.compile(r"""\\?["'](?:,\s*| +)(?=\\?["'])""")
_SETTER = re.compile(r"\b(?:set|setenv|setq|config|defvar|login \S+)(?: +--?\w+)* +(?://\S*:)?\Z")
_LAST_WORD = re.compile(rf"{syntax.SHELL_WORD}(?![ \t]+[\w-])")
_SCHEME = re.compile(r"(?i)(?:bearer|basic|token|apikey|bot|key) +")
_STRING = re.compile(
    r""""{3}(?s:(.{0,4000}?))"{3}|\\"([^"\\\n]*+)\\"|"((?:[^"\\\n]|\\.)*+)"|'([^'\n]*+)'|\[\[([^\]\n]*+)\]\]"""
)
_BARE_WORD = re.compile(r"""[^\s"'`;&|<>(){}\[\],\\]++(?![(\[{])""")
_REST_OF_LINE = re.compile(r"[^\r\n]{1,4000}?(?=[ \t]+[#;]|[ \t]*\r?$)", re.MULTILINE)
_ELEMENT_TEXT = re.compile(r"[^<>\n]{1,300}?(?=(?:\]\]>)?\s*</)")
_SHELL_WORD = re.compile(syntax.SHELL_WORD)
_NO_SECRET = re.compile(
    r"(?i)true|false|yes|no|on|off|none|null|nil|auto|ask|always|never|default|required|optional|disabled|enabled|"
    r"(?:your|my|the|some)?[-_ ]?(?:api[-_ ]?)?(?:pass(?:word|wd|phrase)?|token|secret|key|string|value)(?:[-_ ]here)?|"
    r"\W*|x+|\d{1,3}|<.*>|\[.*\]|--?[a-z-]+|[a-z][\w+.-]*://.*|(?:cmd|env|file|op|keyring):.*|.*:\s*|!\w+ .*|"
    r"(?::[a-z_ :]*|\\.|[fb]g=).*"
)
_REFERENCE = re.compile(r"\$[({]|`|\{\{|\{\w*[:}]|%[sd({]|#\{")
_PATH = re.compile(r"(?:~|\.\.?)?/[\w./ @+-]*|[\w./-]+\.(?:json|txt|pem|key|gpg|ya?ml|pub)")


@lru_cache(maxsize=1 << 14)
def grade(name: str) -> Grade:
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    if not words or words[-1] in _ABOUT_A_SECRET or name in ("PWD", "pwd") or not {"public", "ask"}.isdisjoint(words):
        return Grade.HARMLESS
    found = Grade.HARMLESS
    for position, word in enumerate(words):
        own = next((each for each, pattern in _GRADES if re.fullmatch(pattern, word)), Grade.HARMLESS)
        if word == "key" and position and words[position - 1] in _KINDS_OF_KEY:
            own = Grade.TOKEN
        if position < len(words) - 1:
            own = min(own, Grade.TOKEN if name.isupper() else Grade.MAYBE)
        found = max(found, own)
    return found


def is_literal(value: str, is_raw: bool = False) -> bool:
    """`is_raw` says that a dollar sign is only a character, as within single quotes."""
    if _REFERENCE.search(value) or _NO_SECRET.fullmatch(value):
        return False
    if "$" in value.replace("\\$", ""):
        return is_raw and (
            randomness.looks_random(value)
            or not re.search(r"(?<![\w$])\$(?:[A-Za-z_]\w*+(?![!#%^*])|[@*])|^\$\d$", value)
        )
    return not _PATH.fullmatch(value) or randomness.looks_random(value.split("/")[value.startswith("/")])


def _is_secret(name: str, value: str, is_raw: bool) -> bool:
    if not is_literal(value, is_raw):
        return False
    if randomness.looks_random(value):
        return not value.startswith(("ssh-", "key::", "age1"))
    if re.fullmatch(r"[A-Z]+(?:_[A-Z0-9]+)+", value):  # This is the name of the variable that holds it.
        return False
    is_mixed = bool(re.search(r"\d", value) and re.search(r"[A-Za-z]", value))
    if grade(name) is Grade.PASSWORD:
        # A pass may be one of a compiler, and pwd a folder.
        return is_mixed or name.isupper() or not re.search(r"(?:^|_)(?:pass|pwd?)$", name)
    if " " in value:
        return False
    if grade(name) is Grade.TOKEN:
        is_words = len(value) < 16 and re.fullmatch(r"(?:[A-Z]?[a-z]+[_.-]?){1,3}", value)
        return len(value) >= 8 and (name.isupper() or not is_words)
    if randomness.is_hex(value):  # A key's id and its fingerprint are public.
        return len(value.removeprefix("0x")) >= 20 and (len(value) != 40 or not re.search(r"(?i)gpg|sign|pin", name))
    is_token = re.fullmatch(r"[\w+/=.:,-]{16,}", value) and len(re.findall(r"\d", value)) >= 6
    return bool(is_mixed and is_token)


def _value_start(text: str, name: str, end: int, before: str, kind: Syntax) -> int | None:
    if found := _ASSIGNS.match(text, end):
        is_spaced_in_shell = kind in (Syntax.SHELL, Syntax.FISH) and found[0].endswith(("= ", "=\t"))
        return None if is_spaced_in_shell and not found[0].startswith(" ") else found.end()
    is_option = name.startswith("-")
    is_variable = name.isupper() and re.search(r"""(?:\(|setenv )["']\Z""", before[-10:])
    if (is_option or is_variable) and (found := _PAIRED.match(text, end)):
        return found.end()
    if found := re.compile(r"[ \t]+(?!-)").match(text, end):
        starts_a_line = kind is Syntax.LINES and not before.strip()
        is_set = _SETTER.search(before[-80:]) and _LAST_WORD.match(text, found.end())
        if is_option or starts_a_line or is_set or name in ("Bearer", "Basic"):
            return found.end()
    return None


def _value(text: str, start: int, kind: Syntax, starts_a_line: bool) -> tuple[Span, bool] | None:
    """Where the value lies, and whether it is raw."""
    enclosing = syntax.open_quote(syntax.line_before(text, start))
    is_shell = kind in (Syntax.SHELL, Syntax.FISH)
    follows_a_key = text[max(0, start - 3) : start].rstrip().endswith(('":', '",'))
    if enclosing and text.startswith(enclosing, start) and not follows_a_key:
        return None
    word = _SHELL_WORD.match(text, start) if is_shell and not enclosing else None
    string = _STRING.match(text, start + text.startswith("$'", start))
    if string and (not word or word.end() <= string.end() or text[string.end()] in ",}]"):
        return string.span(string.lastindex or 0), not is_shell or string.lastindex == 4
    if word:
        is_in_braces = word[0].count("}") > word[0].count("{")
        return (start, start + word[0].index("}") if is_in_braces else word.end()), word[0].startswith("'")
    if text[start - 1] in ">[\n\t " and kind is Syntax.LINES and (found := _ELEMENT_TEXT.match(text, start)):
        return found.span(), True
    if kind is Syntax.LINES and starts_a_line and (found := _REST_OF_LINE.match(text, start)):
        return found.span(), True
    if (enclosing or kind not in (Syntax.CODE, Syntax.QUOTED)) and (found := _BARE_WORD.match(text, start)):
        return found.span(), False
    return None


def _named(text: str, kind: Syntax) -> Iterator[Span]:
    end = 0
    for hint in _HINT.finditer(text.lower()):
        if hint.start() < end:
            continue
        head, tail = (
            _NAME_START.search(text[max(0, hint.start() - 60) : hint.start()]),
            _NAME_END.match(text, hint.start()),
        )
        assert head and tail
        name, end = head[0] + tail[0], tail.end()
        if not grade(name):
            continue
        before = syntax.line_before(text, end - len(name))
        start = _value_start(text, name, end, before, kind)
        is_variable = before.endswith("$") and kind is not Syntax.CODE
        if start is None or is_variable or before.endswith("://"):
            continue
        starts_a_line = re.fullmatch(r"[\s#;-]*(?://\S*:)?", before) is not None
        if not (found := _value(text, start, kind, starts_a_line)):
            continue
        (start, stop), is_raw = found
        if scheme := _SCHEME.match(text, start):
            word = _BARE_WORD.match(text, scheme.end())
            name, (start, stop) = "authorization", word.span() if word else (start, start)
        # In running text, a word after "password:" is the rest of a sentence.
        is_sentence = kind is Syntax.PROSE or syntax.is_comment(before) or syntax.open_quote(before)
        is_word = re.fullmatch(r"[A-Za-z][a-z -]*[.?!:]?", text[start:stop]) and text[start - 1] in " \t"
        # In shell code a colon marks a header, or else a description for completion.
        is_label = kind in (Syntax.SHELL, Syntax.FISH) and re.match(r":(?![=-])", text[end : end + 2])
        if (is_sentence and is_word) or (is_label and not re.fullmatch(r"\S*\d\S*|[\w+/=-]{20,}", text[start:stop])):
            continue
        if _is_secret(name, text[start:stop], is_raw):
            yield start, stop


def _every_variable(text: str, kind: Syntax) -> Iterator[Span]:
    pattern = r"(?m)^[ \t#]*(?:export +\w+=|[A-Z_][A-Z0-9_]*=|set +(?:-\w+ +)+\w+ +)"
    for assignment in re.finditer(pattern, text):
        if found := _value(text, assignment.end(), kind, starts_a_line=True):
            (start, stop), is_raw = found
            if stop - start >= 6 and is_literal(text[start:stop], is_raw):
                yield start, stop


def spans(text: str, path: str, kind: Syntax) -> Iterator[Span]:
    yield from _named(text, kind)
    if kind in (Syntax.SHELL, Syntax.FISH) and _SECRET_FILE.search(os.path.basename(path)) and text[:2] != "#!":
        yield from _every_variable(text, kind)
