"""Which keys and logins the host has, and the hosts that each is for."""

import base64
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from autoiso.base import files, paths
from autoiso.home import formats
from autoiso.home.contents import claude_state_file
from autoiso.plan.plan import Plan
from autoiso.policy import providers
from autoiso.policy.model import Consent, Policy
from autoiso.project import resolve
from autoiso.rules import hosts
from autoiso.rules.keys import Key

_INDEX_VARIABLES = "PIP_INDEX_URL PIP_EXTRA_INDEX_URL UV_INDEX UV_INDEX_URL UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL".split()
_INDEX_FILES = ("/pip.conf", "/uv.toml")
_URL = r"""https://[^\s"',]+"""


class Site(NamedTuple):
    name: str
    port: int
    is_plain: bool = False  # The person's own base address has no TLS.

    def __str__(self) -> str:
        return hosts.entry_for(self.name, self.port)


class HostKey(NamedTuple):
    name: str
    sites: tuple[Site, ...]
    value: str  # It is "" if a command prints it.
    command: tuple[str, ...]


class Login(NamedTuple):
    """Blanking has taken it out of a file, so the broker adds it to requests below one address."""

    site: Site
    prefix: str
    headers: dict[str, str]
    is_index: bool  # It then serves only for reading, and only where the server asks for it.
    variable: str = ""  # A program needs this one set before it will try.

    @property
    def address(self) -> str:
        return f"{self.site}{self.prefix}"


def _site(address: str) -> Site | None:
    scheme, _, rest = address.rpartition("://")
    parsed = hosts.parse(re.split(r"[/?#]", rest.rpartition("@")[2])[0])
    return Site(parsed[0], parsed[1] or (80 if scheme == "http" else 443), scheme == "http") if parsed else None


def keys(policy: Policy, env: Mapping[str, str]) -> list[HostKey]:
    found = []
    for name in dict.fromkeys([*providers.BUILT_IN, *policy.api_keys]):
        own, provider = policy.api_keys.get(name), providers.BUILT_IN.get(name, providers.Provider(()))
        command = own.command if own else ()
        if (command or env.get(name)) and not policy.passes(name) and policy.consent_for_key(name) is not Consent.NEVER:
            bases = [env[variable] for variable in provider.base_variables if env.get(variable)]
            sites = filter(None, map(_site, (own and own.hosts) or bases[:1] or provider.hosts))
            found.append(HostKey(name, tuple(sites), "" if command else env[name].strip(), command))
    return found


class Settings:
    """The host's own versions of the files in which something was blanked."""

    def __init__(self, plan: Plan) -> None:
        self.variables: dict[str, str] = {}  # An agent's settings give these to the agent.
        self.logins: list[Login] = []
        if plan.policy.credential(Key.ALL_KEYS) is Consent.NEVER:
            return
        for path in [*plan.home.blanked, claude_state_file()]:
            if path.endswith((".npmrc", ".json", ".toml", *_INDEX_FILES)) and not resolve.could_be_planted(path):
                self._read(path, files.try_read(path, 1 << 28) or b"", plan.policy.project)
        self.logins += _of_indexes(" ".join(os.environ.get(name, "") for name in _INDEX_VARIABLES))
        self.logins += _of_cargo(os.environ.get("CARGO_HOME") or f"{paths.home()}/.cargo")

    def _read(self, path: str, content: bytes, project: str) -> None:
        if path.endswith(".npmrc"):
            self.logins += _of_npm(os.fsdecode(content))
        elif path.endswith(_INDEX_FILES):
            self.logins += _of_indexes(re.sub(r"(?m)^\s*[#;].*", "", os.fsdecode(content)))
        elif (b"eaders" in content or b"_BASE_URL" in content or b"ANTHROPIC_" in content) and (
            parsed := formats.parse(content, path)
        ):
            of_projects = parsed.pop("projects", None)
            self.logins += _of_servers([parsed, of_projects.get(project) if isinstance(of_projects, dict) else None])
            if path.endswith("/settings.json") and isinstance(variables := parsed.get("env"), dict):
                self.variables |= {name: value for name, value in variables.items() if isinstance(value, str)}


def _basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(os.fsencode(f"{user}:{password}")).decode()


def _index(address: str, authorization: str, variable: str = "") -> Iterator[Login]:
    """An index keeps its files beside its listing, so the last part of its address does not count."""
    path = re.sub(r"/(?:\+?simple|index)/?$", "", urlsplit(address).path).rstrip("/")
    if site := _site(address):
        yield Login(site, f"{path}/", {"authorization": authorization}, True, variable)


def _of_indexes(text: str) -> Iterator[Login]:
    for address in re.findall(_URL, text):
        with suppress(ValueError):
            if (parts := urlsplit(address)).username:
                yield from _index(address, _basic(unquote(parts.username), unquote(parts.password or "")))


def _of_npm(text: str) -> Iterator[Login]:
    settings: dict[str, dict[str, str]] = {}
    for address, name, value in re.findall(r"(?m)^\s*(//\S+?):(_authToken|_auth|_password|username)\s*=\s*(\S+)", text):
        settings.setdefault(address, {})[name] = os.path.expandvars(value.strip("\"'"))
    for address, each in settings.items():
        with suppress(ValueError, KeyError):
            if "_authToken" in each or "_auth" in each:
                login = f"Bearer {each['_authToken']}" if "_authToken" in each else f"Basic {each['_auth']}"
            else:
                login = _basic(each["username"], base64.b64decode(each["_password"]).decode())
            yield from _index(f"https:{address}", login)


def _of_cargo(home: str) -> Iterator[Login]:
    contents = [files.try_read(f"{home}/{name}.toml") or b"" for name in ("config", "credentials")]
    if b"sparse+" not in contents[0]:
        return
    registries, tokens = ((formats.parse(content, ".toml") or {}).get("registries", {}) for content in contents)
    for name, registry in registries.items():
        variable = f"CARGO_REGISTRIES_{name.upper().replace('-', '_')}_TOKEN"
        token = os.environ.get(variable) or tokens.get(name, {}).get("token") or registry.get("token")
        if token and str(registry.get("index")).startswith("sparse+https://"):
            yield from _index(str(registry["index"]).removeprefix("sparse+"), str(token), variable)


def _of_servers(waiting: list[Any]) -> Iterator[Login]:
    """An agent's entry for an MCP server or a model provider has an address, and headers."""
    while waiting:
        if not isinstance(table := waiting.pop(), dict):
            continue
        waiting += table.values()
        address = next((str(table[name]) for name in ("url", "httpUrl", "base_url") if name in table), "")
        headers = table.get("headers") or table.get("http_headers")
        if address.startswith("https://") and isinstance(headers, dict) and (site := _site(address)):
            literal = {name.lower(): str(value) for name, value in headers.items() if "${" not in str(value)}
            prefix = os.path.dirname(urlsplit(address).path).rstrip("/")
            if literal:
                yield Login(site, f"{prefix}/", literal, is_index=False)
