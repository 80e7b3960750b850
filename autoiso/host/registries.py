"""The package registries that the user's own tools would use. autoiso knows none by itself."""

import os
import re
from urllib.parse import urlsplit

from autoiso.base import files
from autoiso.project import host_tools
from autoiso.rules import hosts

_URL = r"https?://[^\s,|'\")]+"
_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")


def configured() -> list[str]:
    """The tools run away from the project, whose .npmrc and pip.conf a sandbox can write."""
    pip_help = re.sub(r"\s+", "", host_tools.run(os.environ, "python3", "-I", "-m", "pip", "install", "--help"))
    cargo = files.read_text(f"{os.environ.get('CARGO_HOME') or os.path.expanduser('~/.cargo')}/config.toml")
    settings = [
        *re.findall(r"--index-url.*?\(default(http[^)]*)\)", pip_help),
        *re.findall(r"(?m)^.*index-url=.*", host_tools.run(os.environ, "python3", "-I", "-m", "pip", "config", "list")),
        host_tools.run(os.environ, "npm", "config", "get", "registry"),
        host_tools.run(os.environ, "go", "env", "GOPROXY"),
        *re.findall(r"(?m)^\s*(?:index|registry)\s*=.*", cargo),
        *(os.environ.get(name, "") for name in _VARIABLES),
    ]
    names = (
        urlsplit(url).netloc.rpartition("@")[2] for url in re.findall(_URL, " ".join(settings).replace("\\n", " "))
    )
    return sorted({name for name in names if hosts.parse(name)})
