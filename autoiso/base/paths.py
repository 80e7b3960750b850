"""Where autoiso keeps things, and comparing paths by component."""

import os
from _blake2 import blake2b  # hashlib would load OpenSSL, which is slow.
lazy import pwd
lazy import re

from autoiso.base.errors import Refusal

MARKER = ".isolate"
# A checkout or a sandbox can remove a tracked marker. This note moves with the project, and no sandbox can reach it.
MARKER_NOTE = ".git/autoiso-marked"
ADMIN_POLICY = "/etc/autoiso/policy.toml"
PACKAGE = os.path.dirname(os.path.dirname(__file__))

# A read-only folder in every sandbox. Only root could create it on a host.
INSIDE = "/run/autoiso"
INSIDE_INFO = f"{INSIDE}/sandbox.json"
# Two tmpfs mounts that the guard covers before anything runs, and then reaches by descriptor.
INSIDE_STAGING = f"{INSIDE}/guard"
INSIDE_PINS = f"{INSIDE_STAGING}/pins"
INSIDE_SERVICES = f"{INSIDE}/services"
INSIDE_CONTROL = f"{INSIDE_SERVICES}/control.sock"

INSIDE_TMUX = f"{INSIDE_SERVICES}/tmux.sock"
INSIDE_DESKTOP = f"{INSIDE_SERVICES}/desktop.sock"
INSIDE_WALLS = f"{INSIDE_SERVICES}/walls.sock"
INSIDE_COMMANDS = f"{INSIDE_SERVICES}/bin"  # These stand in for programs of the host.
INSIDE_VIEWS = f"{INSIDE_SERVICES}/views"
INSIDE_VIEWS_TRIGGER = f"{INSIDE_SERVICES}/refresh-views"
_MAX_LINKS = 40  # This is the kernel's limit.
_homes: dict[str, str] = {}


def is_inside() -> bool:
    return os.path.exists(INSIDE_INFO) and bool(os.statvfs(INSIDE_INFO).f_flag & os.ST_RDONLY)


def account_home() -> str:
    try:
        return real(pwd.getpwuid(os.getuid()).pw_dir)
    except KeyError:
        return "/"


def home() -> str:
    spelled = os.environ.get("HOME", "")
    if spelled not in _homes:
        _homes[spelled] = real(spelled) if spelled.startswith("/") else account_home()
    return _homes[spelled]


def _xdg(variable: str, default: str) -> str:
    value = os.environ.get(variable, "")
    base = value.rstrip("/") if value.startswith("/") else f"{home()}/{default}"
    return f"{base}/autoiso"


def config_dir() -> str:
    return _xdg("XDG_CONFIG_HOME", ".config")


def state_dir() -> str:
    return _xdg("XDG_STATE_HOME", ".local/state")


def cache_dir() -> str:
    """What is worth keeping over a reboot, though it can be worked out again."""
    return f"{state_dir()}/cache"


def shims_dir() -> str:
    return _xdg("XDG_DATA_HOME", ".local/share") + "/shims"


def runtime_dir() -> str:
    """Sockets and tickets. Never under /tmp, where another user could take the name first."""
    base = os.environ.get("XDG_RUNTIME_DIR", "")
    try:
        if base.startswith("/") and os.stat(base).st_uid == os.getuid():
            return f"{base.rstrip('/')}/autoiso"
    except OSError:
        pass
    return f"{state_dir()}/run"


def project_dir(project: str) -> str:
    """What autoiso stores for a project: its private home, among other things."""
    return f"{state_dir()}/projects/{digest(project)}"


def copies_dir(project: str) -> str:
    """The records of what was copied into a private home."""
    return f"{project_dir(project)}/copies"


def private_git_dir(project: str) -> str:
    return f"{project_dir(project)}/git"


def working_dir() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        raise Refusal("the working directory was deleted", "Change to a folder that exists.") from None


def digest(data: str | bytes) -> str:
    return blake2b(os.fsencode(data), digest_size=16).hexdigest()


def follow_links(path: str) -> tuple[dict[str, str], str]:
    """The text of each link on the way, by the link's real path, and the real path that they lead to.

    Past the kernel's limit on links the path comes back as it is, and cannot be opened.
    """
    links: dict[str, str] = {}
    current = ""
    # Most paths lie in the home, whose own path is known to be real.
    for known in _homes.values():
        if path.startswith(f"{known}/"):
            current = known
    remaining = path[len(current) :].split("/")[::-1]
    hops = 0
    while remaining:
        part = remaining.pop()
        if part in ("", "."):
            continue
        if part == "..":
            current = current.rpartition("/")[0]
            continue
        try:
            text = os.readlink(f"{current}/{part}")
        except OSError as error:
            current = f"{current}/{part}"
            if isinstance(error, FileNotFoundError) and ".." not in remaining:
                return links, os.path.normpath("/".join([current, *remaining[::-1]]))
            continue
        hops += 1
        if hops > _MAX_LINKS:
            return links, path
        links[f"{current}/{part}"] = text
        if text.startswith("/"):
            current = ""
        remaining += text.split("/")[::-1]
    return links, current or "/"


def real(path: str) -> str:
    """`os.path.realpath` recurses for each link, so a long chain of them would crash it."""
    return follow_links(path if path.startswith("/") else f"{os.getcwd()}/{path}")[1]


def lineage(path: str) -> list[str]:
    """An absolute, normal path and each folder above it, innermost first."""
    paths = [path]
    while path != "/":
        path = path.rpartition("/")[0] or "/"
        paths.append(path)
    return paths


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def shorten(path: str) -> str:
    """The path as a person would type it."""
    return "~" + path[len(home()) :] if home() != "/" and is_within(path, home()) else path


def abbreviated(text: str) -> str:
    """Data holds whole paths, so that --json has them. A person reads them with `~`."""
    if home() == "/":
        return text
    return re.sub(rf"(?<![^\s!']){re.escape(home())}(?![^/\s:,'])", "~", text)
