"""The administrator's policy, and the two parts of it that count outside a sandbox: `require` and `[bypass]`."""

import marshal

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
lazy from autoiso.rules import schema
lazy from autoiso.rules.parse import parse as parse_rules
lazy from autoiso.rules.rule import Rule

# Each kind of bypass, and what it is called in a refusal.
BYPASSES = {
    "window": "a shell on the host",
    "off": "turning a project off",
    "pane": "turning a pane off",
    "outside": "running a command outside",
}
_HINT = "Ask this machine's administrator."

# The folders that require isolation, and the bypasses that are forbidden.
type Settings = tuple[list[str], list[str]]


def _settings() -> Settings:
    content = files.read(paths.ADMIN_POLICY)
    if content is None:
        return [], []
    cache = f"{paths.runtime_dir()}/admin-policy"  # Importing tomllib would double the time of a launch.
    try:
        cached: tuple[bytes, Settings] = marshal.loads(files.read(cache, 4 * files.MAX_SIZE) or b"")
        if cached[0] == content:
            return cached[1]
    except EOFError, ValueError, TypeError:
        pass
    rules = parse(content)
    required = [rule.text for rule in rules if rule.key == "require"]
    forbidden = [rule.key.word for rule in rules if rule.key.section == "bypass" and not rule.value]
    settings = required, forbidden
    files.write(cache, marshal.dumps((content, settings)), durable=False)
    return settings


def parse(content: bytes) -> list[Rule]:
    try:
        return parse_rules(content, paths.ADMIN_POLICY, schema.ADMIN)
    except Refusal as refusal:
        raise Refusal(refusal.cause, f"{refusal.hint}\nNothing runs until it is corrected. {_HINT}") from None


def required_folders() -> list[str]:
    return [paths.real(paths.home() + path[1:] if path[0] == "~" else path) for path in _settings()[0]]


def allows(bypass: str) -> bool:
    return bypass not in _settings()[1]


def require_allowed(bypass: str) -> None:
    if not allows(bypass):
        raise Refusal(f"{paths.ADMIN_POLICY} forbids {BYPASSES[bypass]}", _HINT)
