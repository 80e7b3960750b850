"""Literals that look like secrets, whatever they are called."""

import re
from collections.abc import Iterator

from autoiso.home.secrets import by_name, randomness, syntax
from autoiso.home.secrets.by_name import Span
from autoiso.home.secrets.syntax import Syntax

_PREFIXES = (
    r"gh[pousr]_ github_pat_ gl(?:pat|rt|dt|ptt)- sk- [sr]k_(?:live|test)_ xox[abeprs]- xapp- npm_ hf_ pypi- AIza "
    r"ya29\. do[opr]_v1_ shp(?:at|ss)_ SG\. hv[sb]\. dckr_pat_ lin_api_ ntn_ gsk_ xai- pplx- r8_ tvly- whsec_ tskey- "
    r"sntry[su]_ AGE-SECRET-KEY- GOCSPX- pul- dp\.(?:pt|st)\. sq0(?:atp|csp)- PMAK- ATATT sbp_ dapi key-"
)
# Each has the secret in group 1, and is tried only on a text that has its hint.
_SHAPES = [
    (
        "",
        rf"(?<![\w-])((?:{'|'.join(_PREFIXES.split())})(?=(?:[\w-]{{0,60}}?\d){{3}})[\w-]{{18,}}+(?:\.[\w-]{{20,}})?)",
    ),
    ("IA", r"\b(A[KS]IA[0-9A-Z]{16})\b"),
    ("eyJ", r"(?<![\w-])(eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*)"),
    ("PRIVATE KEY", r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----([\w+/=:,\s\\-]{16,20000}?)-----END"),
]
_ARGUMENT = r"""["']?((?<=')[^'\n]+|(?<=")[^"\n]+|(?:(?!:\*)[^\s"'`;|&\\)])+)"""
_REST = r"(?:\\\n|[^\n|;])"  # This is one character of a command, which may go on in the next line.
# Here only the place says that a word is a password.
_PLACES = [
    ("mysql", rf"\bmysql\w*\b{_REST}{{0,200}}?\s-p{_ARGUMENT}"),
    ("mariadb", rf"\bmariadb\b{_REST}{{0,200}}?\s-p{_ARGUMENT}"),
    ("sshpass", rf"\bsshpass +-p *{_ARGUMENT}"),
    ("login", rf"\b(?:docker|podman|helm|az|oc|cf) {_REST}{{0,30}}?login\b{_REST}{{0,200}}?\s-p +{_ARGUMENT}"),
    ("mongo", rf"\bmongo(?:sh|dump|restore)?\b{_REST}{{0,200}}?\s-p +{_ARGUMENT}"),
    ("redis-cli", rf"\bredis-cli\b{_REST}{{0,200}}?\s-a +{_ARGUMENT}"),
    ("ldap", rf"\bldap\w+\b{_REST}{{0,200}}?\s-w +{_ARGUMENT}"),
    ("echo", rf"\becho +{_ARGUMENT}[\"']? *\| *(?:sudo -k?S|{_REST}{{0,100}}--(?:pass\w+-(?:stdin|fd)|with-token))"),
    ("curl", rf"""\bcurl\b{_REST}{{0,300}}?\s(?:-[a-zA-Z]*[uU]|--(?:proxy-)?user)[ =]*["']?[^\s:"']*:([^\s"']+)"""),
    ("user", r"""(?m)^[ \t]*-*(?:proxy-)?user[ =]+["']?[^\s:"']+:([^\s"']+)"""),
    ("mysql", r'"mysql\w*",[^\]\n]{0,200}?"-p([^"\n]+)"'),
    ("ookie", r"""(?i)\bcookie["']?: *["']?(\w+=[^"'\n]{8,})"""),
    ("/t/", r"://[^\s/]+/t/([\w-]{20,})"),
    ("BUNDLE_", r"""\bBUNDLE_\w+__\w+["']?[=:] *["']?(?:[^\s:"']+:)?([^\s"']{8,})"""),
    ("@", r"""(?i)(?:proxy|dsn|ur[il])["']? *[=:] *["']?[\w.-]+:(?!//)([^\s"'@/]+)@[\w.(-]"""),
]
_URL_LOGIN = re.compile(
    r"""://([^\s"'`/:\\]{0,200}+:(?!\d{1,5}(?:[/"'\s]|$))[^\s"'`\\]{1,300}?|[^\s"'`/:@\\]{1,300}+)@(?![^\s/"']*@)"""
)
_PUBLIC_BLOCK = re.compile(r"-----BEGIN (?![A-Z ]*PRIVATE)[A-Z0-9 ]+-----[\w+/=:.()\s\\-]{0,100000}?-----END")
_CANDIDATE = re.compile(rf"(?<![\w+/-])[\w+/-]{{{randomness.MIN_LENGTH},}}+={{0,2}}", re.ASCII)
_WITH_SYMBOLS = re.compile(r"""[= ](['"])((?=[^'"\n]{0,64}[!@#%^&*])[\w!@#$%^&*+.-]{14,64})\1""", re.ASCII)
_BEFORE_PUBLIC_DATA = re.compile(
    r"(?i)(?:(?:ssh-\w+|ecdsa-\S+|sk-\S+) |base64,|sha\d+[:=]|h1:|/store/|\\|\w-1:|"
    r"""(?:sha\d*|md5|sum|hash|digest|integrity|fingerprint|pub(?:lic)?.?keys?|signature|[_.\s"'-]ids?|(?-i:[a-z]Id)|"""
    r"""uuid|commit|rev|colors?|chars|charset|alphabet|opts|getopts?|flags)\\?["']?\]?\s*[:= ]\s*\[?\\?["']?)\Z"""
)
_PUBLIC_DATA = re.compile(r"sha\d+-|age1|AAAA[BC]3Nza|toolu_|msg_|req_|call_|[a-hxA-HX]{22}\Z|(?:/[a-z]{2,12}){2}")
_ABOUT_HASHES = re.compile(r"(?i)sha|md5|sum|hash|digest|commit|rev|version|fingerprint|gist|uuid|guid|\bid\b|[_-]id\b")
_LONGEST_SECRET = 2048


def _by_pattern(text: str) -> Iterator[Span]:
    for hint, pattern in _SHAPES:
        if hint in text:
            yield from (found.span(1) for found in re.finditer(pattern, text))
    for hint, pattern in _PLACES:
        for found in re.finditer(pattern, text) if hint in text else ():
            if by_name.is_literal(found[1], is_raw=text[found.start(1) - 1] == "'"):
                yield found.span(1)


def _url_logins(text: str) -> Iterator[Span]:
    """The whole login goes, so that a program asks for one instead of sending an empty password."""
    for found in _URL_LOGIN.finditer(text):
        user, has_password, password = found[1].partition(":")
        if has_password:
            is_secret = by_name.is_literal(password, is_raw=not password.startswith("$")) and not re.search(
                r"[(\[]", user
            )
        else:
            is_secret = len(user) >= 16 and by_name.is_literal(user) and re.search(r"\d", user) is not None
        if is_secret or (has_password and randomness.looks_random(user)):
            yield found.start(1), found.end()


def _is_bare_key(token: str, before: str, after: str) -> bool:
    """Forty digits are a commit or a fingerprint, and fewer than 32 are an abbreviation of one."""
    is_whole_value = re.search(r"""(?:[=:]\s*|^\s*set .* )["']?\Z""", before) and after in "\"' \r\n;"
    has_length = len(token) in (32, 48, 64) or len(token) > 64
    is_varied = len(set(token)) > 10 and not token.isdigit()
    return bool(is_whole_value and has_length and is_varied and not _ABOUT_HASHES.search(before[-80:]))


def _in_address(token: str, start: int, address: str, is_running_text: bool) -> Iterator[Span]:
    """Most ids in addresses are public. That of a hook or an API is what lets its holder in."""
    lets_in = re.search(r"(?i)hook|token|secret|key|api\.|/bot|/v\d/|/t/|/basic/|ping|mcp", address + token)
    for part in re.finditer(r"[^/]+", token):
        is_key = randomness.is_uuid(part[0]) or (randomness.is_hex(part[0]) and len(part[0]) in (32, 48, 64))
        if (lets_in and is_key) or (randomness.looks_random(part[0]) and (lets_in or not is_running_text)):
            yield start + part.start(), start + part.end()


def _random_literals(text: str, kind: Syntax) -> Iterator[Span]:
    if "-----BEGIN" in text:
        text = _PUBLIC_BLOCK.sub(lambda block: " " * len(block[0]), text)
    for found in _CANDIDATE.finditer(text):
        token, start = found[0], found.start()
        has_hex = len(token) >= 32 and re.search(r"[0-9a-f]{12}", token, re.IGNORECASE)
        if len(token) > _LONGEST_SECRET or not (has_hex or randomness.looks_random(token)):
            continue
        before = syntax.line_before(text, start)
        if before.endswith("\\") and token[0] == "n":  # This is a line break within a string.
            token, start, before = token[1:], start + 1, ""
        if before.endswith(" ") and token[0] == "-":  # An option's letter comes first.
            token, start, before = token[2:], start + 2, before + token[:2]
        if _PUBLIC_DATA.match(token) or _BEFORE_PUBLIC_DATA.search(before[-60:]):
            continue
        word = re.split(r"""[\s"'`(]""", before[-300:])[-1]
        if "://" in word + token[:2]:
            yield from _in_address(token, start, word, kind is Syntax.PROSE or syntax.is_comment(before))
        elif re.search(r"(?:~|\$\{?\w*\}?|/\.?|^\.)\Z", word) and "/" in word[-2:] + token:
            continue  # It is part of a path.
        elif randomness.looks_random(token) or (
            randomness.is_hex(token) and _is_bare_key(token, before, text[found.end() : found.end() + 1])
        ):
            yield start, found.end()
    for found in _WITH_SYMBOLS.finditer(text):
        letters = re.sub(r"\W", "", found[2])
        if re.search(r"\d", letters) and randomness.looks_random(letters) and by_name.is_literal(found[2], True):
            yield found.span(2)


def spans(text: str, path: str, kind: Syntax) -> Iterator[Span]:
    yield from _by_pattern(text)
    yield from _url_logins(text)
    if "/README" not in path:  # A plugin's holds addresses and sample ids.
        yield from _random_literals(text, kind)


def has_known_shape(text: str) -> bool:
    return any(hint in text and re.search(pattern, text) for hint, pattern in _SHAPES)
