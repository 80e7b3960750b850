"""Connecting out for a sandbox: check the name, resolve once, check the address, dial that address."""

import os
import socket
from functools import cached_property
from urllib.parse import SplitResult, urlsplit

from autoiso.policy import locality, switches
from autoiso.policy.model import Policy
from autoiso.rules import hosts
from autoiso.services.questions import Requests
from autoiso.state.log import REFUSED, Log

_CONNECT_SECONDS = 30


class Refused(ConnectionError):
    """By the policy. The text says so, and what would allow it."""


def company_proxy(scheme: str) -> SplitResult | None:
    for name in (f"{scheme}_proxy", f"{scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY"):
        if value := os.environ.get(name):
            try:
                proxy = urlsplit(value if "://" in value else f"http://{value}")
                return proxy if proxy.hostname and proxy.port != 0 else None
            except ValueError:
                return None
    return None


def proxy_port(proxy: SplitResult) -> int:
    return proxy.port or {"https": 443, "http": 80}.get(proxy.scheme, 1080)


def _resolve(name: str, port: int) -> list[str]:
    found = socket.getaddrinfo(name.strip("[]").encode(), port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[4][0]) for address in found))


class Dialer:
    def __init__(self, policy: Policy, requests: Requests, log: Log) -> None:
        self.internet = policy.switches[switches.INTERNET].value
        self.local = policy.switches[switches.LOCAL].value
        self.requests = requests
        self.log = log
        self.within_ceiling = policy.within_ceiling

    @cached_property
    def blocked(self) -> set[tuple[str, int]]:
        """A company proxy on the LAN would be a way round a closed internet."""
        found = set()
        for proxy in filter(None, map(company_proxy, ("http", "https"))) if self.internet is not True else ():
            try:
                found |= {(a, proxy_port(proxy)) for a in _resolve(proxy.hostname or "", proxy_port(proxy))}
            except OSError:
                continue
        return found

    def patterns(self) -> list[str]:
        """The list, and the hosts that the person has allowed since."""
        if not isinstance(self.internet, tuple):
            return []
        answers = self.requests.answers.all()
        answered = [
            key.removeprefix("host ") for key, allowed in answers.items() if allowed and key.startswith("host ")
        ]
        extra = tuple(answered + [subject for kind, subject in list(self.requests.granted) if kind == "host"])
        return [*self.internet, *self.within_ceiling(extra)] if self.internet else []

    def is_listed(self, name: str, port: int) -> bool:
        if isinstance(self.internet, bool):
            return self.internet
        return any(hosts.covers(p, name, port) for p in self.internet) or any(
            hosts.covers(p, name, port) for p in self.patterns()[len(self.internet) :]
        )

    def refuse_name(self, name: str, port: int) -> Refused:
        subject = name if port in hosts.DEFAULT_PORTS else f"{name}:{port}"
        if self.internet is False:
            text = f"{subject} is refused: this project has no internet; see `autoiso explain {subject}`"
        else:
            text = f"{subject} is not on this project's list; allow it with `autoiso allow {subject}`"
        self.log.add("host", REFUSED, subject, "the internet is off" if self.internet is False else "not on the list")
        may_be_allowed = self.within_ceiling((subject,))
        if self.internet and may_be_allowed and self.requests.standing_answer("host", subject) is None:
            question = [f"Let this sandbox reach {subject}?", "It was refused just now. Try again once you allow it."]
            self.requests.suggest("host", subject, question, text)
        return Refused(text)

    def connect(self, name: str, port: int, scheme: str = "https") -> tuple[socket.socket, SplitResult | None]:
        """A connection to the host, or to the company proxy that is returned with it."""
        listed = self.is_listed(name, port)
        may_be_local = locality.parse(name) or locality.has_local_suffix(name) or locality.in_hosts_file(name)
        if not listed and not (self.local and may_be_local):
            raise self.refuse_name(name, port)
        proxy = self._proxy_for(name, port, scheme) if listed else None
        try:
            addresses = _resolve(name, port)
        except OSError:
            if proxy is None:
                raise
            addresses = []  # Behind a company proxy, often only the proxy can resolve.
        known = locality.networks()
        allowed = [a for a in addresses if (self._local_allows(a, port) if locality.is_local(a, known) else listed)]
        if (addresses and not allowed) or (proxy and allowed != addresses):
            if not listed:
                raise self.refuse_name(name, port)
            self.log.add("host", REFUSED, f"{name}:{port}", "its address is local")
            raise Refused(f"{name} is refused: its address is local; see `autoiso explain {name}`")
        if proxy and proxy.scheme != "http":
            raise ConnectionError("autoiso can chain only to a company proxy whose address starts with http://")
        if proxy:
            return socket.create_connection((proxy.hostname, proxy_port(proxy)), _CONNECT_SECONDS), proxy
        for address in allowed[:-1]:
            try:
                return socket.create_connection((address, port), _CONNECT_SECONDS / 6), None
            except OSError:
                continue
        return socket.create_connection((allowed[-1], port), _CONNECT_SECONDS), None

    def _local_allows(self, address: str, port: int) -> bool:
        parsed = locality.parse(address)
        if self.internet is not True and (
            port in locality.DNS_PORTS or any(port == blocked for _, blocked in self.blocked)
        ):
            return False
        return self.local is True or bool(self.local and parsed and parsed.is_loopback and port in self.local)

    def _proxy_for(self, name: str, port: int, scheme: str) -> SplitResult | None:
        proxy = company_proxy(scheme)
        if proxy is None:
            return None
        from urllib.request import proxy_bypass

        return None if name == "localhost" or proxy_bypass(f"{name}:{port}") else proxy
