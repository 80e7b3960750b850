"""Blanking literal secrets in the user's settings, while keeping the files valid."""

import os
import re

from autoiso.base.urls import without_url_passwords

_SECRET_WORDS = "token|secret|passw(?:or)?d|passphrase|credentials?|api[_-]?key|authorization"
_SECRET_NAME = rf"(?i)(?:{_SECRET_WORDS}|[_-](?:key|key_id|pass|pwd|pat|auth|dsn))(?-i:_[A-Z0-9_]+)?\Z"
_HARMLESS_NAME = r"(?i)[_-](?:file|path|dir|sock|cmd|command|helper|url|env_var|store\w*|limit|timeout|bindings)\Z"
_SECRET_FILE = r"(?i)secret|token|credential|password|private|keys|\.env\b"
_TOKEN_SHAPES = (
    r"\b(?:gh[pousr]_|github_pat_|glpat-|sk-|sk_live_|xox[abprs]-|npm_|hf_|pypi-|AIza)(?=[\w-]*\d)[\w-]{20,}"
    r"|\bAKIA[0-9A-Z]{16}\b|(?<=Bearer )[\w.~+/=-]{8,}|(?<=: Basic )[\w+/=]{8,}"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[A-Za-z0-9+/=\s\\]*-----END [A-Z ]*PRIVATE KEY-----"
)
_QUOTED = r"""\"(?:[^"\\\n]|\\.)*"|'[^'\n]*'"""
_SHELL_WORD = rf"""(?:"?\$\([^()\n]*\)"?|{_QUOTED}|[^\s;&|()<>"'`])+"""
# Each has the name in group 1, and ends with the value, group 2.
_SHELL = rf"(?<![\w$:/{{.-])([A-Z_][A-Z0-9_]*)=({_SHELL_WORD})"
_FISH = rf"\b(?:set|setenv)(?: +--?\w+)* +([A-Z_][A-Z0-9_]*) +(\([^()\n]*\)|{_SHELL_WORD})"
_FISH_UNIVERSAL = r"(?m)^SETUVAR (?:--\w+ )*(\w+):(.+)"
_STRING = rf"""(?<![\w-])([\w-]+)["']?\]?[ \t]*[:=][ \t]*({_QUOTED})"""
_INI = r"(?m)^[ \t]*(?://\S*:)?([\w.-]+)[ \t]*[=:][ \t]*([^\s\"'$#{\[][^\r\n]*)"
_CURL_USER = r"(?m)^[ \t]*-*(?:proxy-)?(?:user|u)[ =:]+\S*:.*"
_INI_FILE = r"(?:npmrc|yarnrc|condarc|/rc|config|\.gitconfig[\w.-]*|\.inc|\.conf|\.ini|\.ya?ml|/env)\Z"
# Most files mention none of these, and need no closer look.
_HINTS = (b"token", b"secret", b"pass", b"credential", b"key", b"auth", b"_pat", b"pwd", b"dsn", b"@", b"bearer")
_PREFIXES = (b"ghp_", b"gho_", b"ghu_", b"ghs_", b"ghr_", b"glpat-", b"sk-", b"sk_", b"xox", b"npm_", b"hf_", b"pypi-")


def _is_secret(name: str, value: str, everything: bool) -> bool:
    bare = value.strip("\"'")
    if not bare or bare.startswith(("/", "~", "{env:")) or re.match(r"\$\{?\w", bare):
        return False
    if everything and name.isupper():
        return True
    if not re.search(_SECRET_NAME, name) or re.search(_HARMLESS_NAME, name) or bare.lower() in ("true", "false"):
        return False
    # Key bindings are called keys too, and are short.
    return len(bare) >= 8 or re.search(f"(?i)(?:{_SECRET_WORDS}|pass)\\Z", name) is not None


def redact(content: bytes, path: str) -> bytes:
    everything = re.search(_SECRET_FILE, os.path.basename(path)) is not None
    lowered = content.lower()
    suspect = everything or any(hint in lowered for hint in (*_HINTS, *_PREFIXES, b"akia", b"aiza"))
    if not suspect or b"\0" in content:
        return content

    def blank(pattern: str, text: str, stand_in: str) -> str:
        def replace(match: re.Match[str]) -> str:
            if not _is_secret(match[1], match[2], everything):
                return match[0]
            return match[0][: match.start(2) - match.start()] + stand_in.replace("NAME", match[1])

        return re.sub(pattern, replace, text)

    text = without_url_passwords(os.fsdecode(content))
    text = re.sub(_TOKEN_SHAPES, "", text)
    if path.endswith("fish_variables"):
        text = blank(_FISH_UNIVERSAL, text, r"\x1d")
    elif path.endswith("curlrc"):
        text = re.sub(_CURL_USER, "", text)
    elif re.search(_INI_FILE, path):
        text = blank(_INI, text, "")
    # A variable that the policy passes on purpose keeps its value.
    if path.endswith(".fish"):
        text = blank(_SHELL, blank(_FISH, text, '"$NAME"'), '"$NAME"')
    elif not path.endswith((".json", ".jsonc", ".toml", ".lua", ".vim", "vimrc", ".md", ".py", ".js")):
        text = blank(_SHELL, text, '"${NAME-}"')
    return os.fsencode(blank(_STRING, text, '""'))
