"""The two parts of the administrator's policy that count outside a sandbox: `require` and `[bypass]`."""

import marshal
import os

from autoiso.base import files, paths
from autoiso.base.errors import Refusal

# Each kind of bypass, and what it is called in a refusal.
BYPASSES = {
    "window": "a shell on the host",
    "off": "turning a project off",
    "pane": "turning a pane off",
    "outside": "running a command outside",
}
_CEILING_TABLES = ("files", "network", "credentials", "env")
_HINT = "Ask this machine's administrator."

Settings = tuple[list[str], list[str]]  # folders that require isolation; forbidden bypasses


def _settings() -> Settings:
    content = files.read(paths.ADMIN_POLICY)
    if content is None:
        return [], []
    cache = f"{paths.runtime_dir()}/admin-policy"  # Importing tomllib would double the time of a launch.
    try:
        cached: tuple[bytes, Settings] = marshal.loads(files.read(cache, 4 * files.MAX_SIZE) or b"")
        if cached[0] == content:
            return cached[1]
    except (EOFError, ValueError, TypeError):
        pass
    settings = _parse(content)
    files.write(cache, marshal.dumps((content, settings)), durable=False)
    return settings


def _parse(content: bytes) -> Settings:
    import tomllib

    def invalid(cause: object) -> Refusal:
        return Refusal(f"{paths.ADMIN_POLICY}: {cause}", f"Nothing runs until it is corrected. {_HINT}")

    try:
        document = tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise invalid(error) from None
    required, bypasses = document.pop("require", []), document.pop("bypass", {})
    if not isinstance(required, list) or not all(isinstance(p, str) and p.startswith(("/", "~")) for p in required):
        raise invalid('require must be a list of paths that start with "/" or "~"')
    if not isinstance(bypasses, dict) or not all(isinstance(value, bool) for value in bypasses.values()):
        raise invalid("[bypass] takes true or false")
    unknown = [key for key in document if key not in _CEILING_TABLES]
    unknown += [f"bypass.{key}" for key in bypasses if key not in BYPASSES]
    if unknown:
        raise invalid(f'unknown key "{unknown[0]}"')
    return required, [name for name, allowed in bypasses.items() if not allowed]


def required_folders() -> list[str]:
    return [os.path.realpath(paths.home() + path[1:] if path[0] == "~" else path) for path in _settings()[0]]


def allows(bypass: str) -> bool:
    return bypass not in _settings()[1]


def require_allowed(bypass: str) -> None:
    if not allows(bypass):
        raise Refusal(f"{paths.ADMIN_POLICY} forbids {BYPASSES[bypass]}", _HINT)
