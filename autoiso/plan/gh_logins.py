"""The config that makes gh talk to the broker. It holds a placeholder where the token would be."""

import os
import re

from autoiso.base import files, paths
from autoiso.bubblewrap import support
from autoiso.project import programs, remotes

PLACEHOLDER = "autoiso-placeholder"


def _host_config(name: str) -> str:
    return support.read_text(f"{os.environ.get('GH_CONFIG_DIR') or os.path.dirname(paths.config_dir()) + '/gh'}/{name}")


def site_of(api_host: str) -> str:
    return "github.com" if api_host in ("api.github.com", "uploads.github.com") else api_host


def token_source(site: str) -> str | None:
    """Where the host's gh would take its token from, in gh's order."""
    variables = (
        ("GH_TOKEN", "GITHUB_TOKEN") if site == "github.com" else ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
    )
    logged_in = re.search(rf"(?m)^{re.escape(site)}:", _host_config("hosts.yml"))
    # gh would send an enterprise token to any host, and a sandbox can add a remote.
    if site == "github.com" or logged_in or site == os.environ.get("GH_HOST"):
        return next((f"${name}" for name in variables if os.environ.get(name)), "gh's login" if logged_in else None)
    return None


def sites(project: str) -> dict[str, str]:
    """The hosts of the project's remotes that gh has a token for, and its source."""
    names = {remote.host.lower() for remote in remotes.of_project(project)}
    found = {name: source for name in sorted(names) if (source := token_source(name))}
    return found if found and programs.find("gh") else {}


def write_config(folder: str, socket: str, site_names: list[str]) -> None:
    kept = re.sub(r"(?m)^(?:http_unix_socket|version):.*\n?", "", _host_config("config.yml"))
    files.write(f"{folder}/config.yml", f'version: "1"\nhttp_unix_socket: {socket}\n{kept}'.encode(), durable=False)
    logins = "".join(f'"{name}":\n    oauth_token: {PLACEHOLDER}\n    user: autoiso\n' for name in site_names)
    files.write(f"{folder}/hosts.yml", logins.encode(), durable=False)
