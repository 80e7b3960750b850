"""Which sites the host's gh has a token for."""

import os
import re
from collections.abc import Mapping

from autoiso.base import files, paths
from autoiso.project import programs, remotes

# Inside, this stands where the token would be.
PLACEHOLDER = "autoiso-placeholder"
TOKEN_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")
ENTERPRISE_VARIABLES = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


def config_file(env: Mapping[str, str], name: str) -> str:
    folder = env.get("GH_CONFIG_DIR") or f"{os.path.dirname(paths.config_dir())}/gh"
    return f"{folder}/{name}"


def site_of(api_host: str) -> str:
    return "github.com" if api_host in ("api.github.com", "uploads.github.com") else api_host


def token_source(env: Mapping[str, str], site: str) -> str | None:
    """Where the host's gh would take its token from, in gh's order."""
    logged_in = re.search(rf"(?m)^{re.escape(site)}:", files.read_text(config_file(env, "hosts.yml")))
    # gh would send an enterprise token to any host, and a sandbox can add a remote.
    if site != "github.com" and not logged_in and site != env.get("GH_HOST"):
        return None
    for name in TOKEN_VARIABLES if site == "github.com" else ENTERPRISE_VARIABLES:
        if env.get(name):
            return f"${name}"
    return "gh's login" if logged_in else None


def sites(env: Mapping[str, str], project: str) -> dict[str, str]:
    """The hosts of the project's remotes that gh has a token for, and its source."""
    names = {remote.host.lower() for remote in remotes.of_project(project)}
    found = {name: source for name in sorted(names) if (source := token_source(env, name))}
    return found if found and programs.find("gh") else {}
