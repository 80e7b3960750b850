"""The syntax of a pattern: gitignore's wildcards and classes, and braces."""

import re

lazy from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

MAX_STARS = 8  # The cost of a failed match grows with each star.
MAX_ALTERNATIVES = 256

_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r" \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}
_BRACKET = r"\[[!^]?+\]?+(?:\[:\w*:\]|\\.|[^\]\\])*+\]"
_TOKEN = rf"(?s)\\.|{_BRACKET}|\*+|."
_PLACEHOLDER = "\ud800"  # No file name and no marker can hold this character.
_MEMBER = r"(?s)\[:(\w*):\]|(\\.|.)(?:-(\\.|.))?"


class BadPattern(Exception):
    """The argument says what is wrong, as the end of a sentence about the pattern."""


def escape(text: str) -> str:
    """The pattern that matches `text` and nothing else."""
    return re.sub(r"[*?\[\\ {},]|^[!#~]", r"\\\g<0>", text)


def unescape(text: str) -> str:
    return re.sub(r"(?s)\\(.)", r"\1", text) if "\\" in text else text


def has_wildcard(text: str) -> bool:
    return re.search(r"(?<!\\)(?:\\\\)*[*?\[]", text) is not None


def alternatives(text: str) -> list[str]:
    """What the braces in `text` stand for. As in bash, braces without a comma are ordinary characters."""
    if "{" not in text:
        return [text]
    if re.search(r"(?<!\\)\{\w+\.\.\w+\}", text):
        raise BadPattern("has a range in braces, where only a list such as {1,2,3} works")
    current = [""]
    # Each open brace holds the texts that come before it, and its finished choices.
    opened: list[tuple[list[str], list[str]]] = []
    for token in re.findall(_TOKEN, text):
        if token == "{":
            opened.append((current, []))
            current = [""]
        elif token == "," and opened:
            opened[-1][1].extend(current)
            current = [""]
        elif token == "}" and opened:
            before, choices = opened.pop()
            choices = choices + current if choices else [f"{{{inner}}}" for inner in current]
            if len(before) * len(choices) > MAX_ALTERNATIVES:
                raise BadPattern(f"has braces with more than {MAX_ALTERNATIVES} alternatives")
            current = [start + choice for start in before for choice in choices]
        else:
            current = [start + token for start in current]
    if opened:
        raise BadPattern("has a { that is never closed")
    return list(dict.fromkeys(current))


def check(glob: str) -> None:
    """Raises BadPattern if `glob` is malformed, or could match nothing that a search visits."""
    if re.sub(r"(?s)\\.", "", glob).count("*") > MAX_STARS:
        raise BadPattern(f"has too many stars: a pattern may have at most {MAX_STARS} stars")
    for part in glob.split("/"):
        if part == "..":
            raise BadPattern("has .. after a wildcard")
        if part == ".git":
            raise BadPattern('would search for .git, which only a path such as "./.git/config" reaches')
        _check_name(part)


def _check_name(part: str) -> None:
    for token in re.findall(_TOKEN, part):
        if token == "\\":
            raise BadPattern("ends in a backslash")
        if token == "[":
            raise BadPattern("has a [ that is never closed")
        if token.startswith("["):
            _bracket_regex(token[1:-1])


def _bracket_regex(body: str) -> str:
    members = []
    if body.startswith(("!", "^")):
        members.append("^")
        body = body[1:]
    if re.fullmatch(r":\w+:", body):
        raise BadPattern(f"has the class [{body}] outside brackets, where [[{body}]] is meant")
    for member in re.finditer(_MEMBER, body):
        name, first, last = member.groups()
        if name is not None:
            if name not in _CLASSES:
                raise BadPattern(f"has the unknown class [:{name}:] (known: {', '.join(_CLASSES)})")
            members.append(_CLASSES[name])
        elif last is None:
            members.append(re.escape(first[-1]))
        elif first[-1] > last[-1]:
            raise BadPattern(f"has the range {member[0]}, which runs backwards")
        else:
            members.append(f"{re.escape(first[-1])}-{re.escape(last[-1])}")
    return f"(?!/)[{''.join(members)}]"


def path_regex(glob: str, anchored: bool) -> str:
    """The regular expression for `fullmatch` on a relative path, which ends in a slash if it is a folder."""
    # pathspec knows no classes such as [:digit:], so it is given a placeholder for each bracket.
    tokens = re.findall(_TOKEN, glob)
    brackets = (_bracket_regex(token[1:-1]) for token in tokens if token.startswith("["))
    glob = "".join(_PLACEHOLDER if token.startswith("[") else token for token in tokens)
    # It has shortcuts for a final * or **, which match a prefix and not one whole entry.
    glob = re.sub(r"(?<![^/])\*\*(/?)\Z", r"**/*\1", glob)
    glob = re.sub(r"(?<![^/])\*(/?)\Z", r"?*\1", glob)
    if anchored:
        glob = f"/{glob}"
    elif glob.startswith(("#", "!")):
        glob = f"\\{glob}"
    regex = GitIgnoreBasicPattern(glob).regex
    return re.sub(_PLACEHOLDER, lambda _: next(brackets), f"(?s:{regex.pattern})") if regex else "(?!)"
