"""What kind of text a file holds, as far as finding a literal depends on it."""

import os
import re
from enum import Enum, auto


class Syntax(Enum):
    SHELL = auto()
    FISH = auto()
    CODE = auto()  # A word without quotes is a name here, and no literal.
    QUOTED = auto()  # JSON and TOML have their text in quotes.
    LINES = auto()  # A value runs to the end of its line.
    PROSE = auto()


# The first match decides.
_BY_NAME = [
    (Syntax.FISH, r".*\.fish|fish_history"),
    (Syntax.SHELL, r".*\.(?:sh|bash|zsh|ksh|zsh-theme)|\.?(?:ba|z|k|c|tc)shrc.*|\.?(?:env|direnv)rc"),
    (Syntax.CODE, r".*\.(?:lua|vim|py|[cm]?[jt]sx?|rb|pl|el|go|rs|c|h|java|gradle|kts|awk|nu|ps1)|.*(?:vim|ex)rc.*"),
    (Syntax.QUOTED, r".*\.(?:json[cl5]?|toml)"),
    (Syntax.PROSE, r".*\.(?:md|mdc|markdown|rst|txt|html)"),
    (Syntax.LINES, r".*\.(?:ya?ml|ini|conf|cfg|cnf|xml|inc|properties)|.*config(?:[._-].*)?|.*rc|fish_variables|env"),
]
_QUOTED = r""""(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
SHELL_WORD = rf"""(?:\$?(?:{_QUOTED})|\$\{{[^}}\n]*+\}}|\\.|[^\s;&|()<>"'`\\])++"""
_MAX_LINE = 2000


def of(path: str, text: str) -> Syntax:
    if shebang := re.match(r"#!.*", text):
        if "fish" in shebang[0]:
            return Syntax.FISH
        return Syntax.SHELL if re.search(r"sh\b", shebang[0]) else Syntax.CODE
    name = os.path.basename(path)
    return next((syntax for syntax, pattern in _BY_NAME if re.fullmatch(pattern, name)), Syntax.SHELL)


def line_before(text: str, position: int) -> str:
    """It is cut short in a very long line, so that the cost of a file stays linear."""
    return text[max(0, position - _MAX_LINE) : position].rpartition("\n")[2]


def open_quote(before: str) -> str:
    """The quote that is still open after this start of a line, or ""."""
    if len(before) >= _MAX_LINE:
        return '"'  # Only JSON has such lines.
    return re.sub(rf"""\\.|{_QUOTED}|(?<=\w)'(?=[a-z]{{1,2}} )|[^"']""", "", before)[:1]


def is_comment(before: str) -> bool:
    return re.match(r"""\s*(?:#|//\s|--\s|;|"\s|\*\s)""", before) is not None
