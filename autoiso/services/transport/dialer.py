"""Connecting out for a sandbox: check the name, resolve once, check the address, dial that address."""

import socket
from collections.abc import Callable
from urllib.parse import SplitResult

from autoiso.plan import company_proxy, decide
from autoiso.plan.decide import Destination, Verdict
from autoiso.plan.plan import Plan
from autoiso.policy import locality
from autoiso.policy.locality import Place
from autoiso.policy.model import Policy
from autoiso.rules import hosts
from autoiso.services.questions import Questions
from autoiso.services.transport.relay import Handler
from autoiso.state.log import REFUSED, Log

_CONNECT_SECONDS = 30


LOCAL_WARNING = "A service there, such as a database or a notebook, may let it do all that you can."


class Refused(ConnectionError):
    """The policy refuses it. The text says so, and what would allow it."""


def _resolve(name: str, port: int) -> list[str]:
    found = socket.getaddrinfo(name.strip("[]").encode(), port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(address[4][0]) for address in found))


class Dialer:
    def __init__(
        self,
        plan: Callable[[], Plan],
        questions: Questions,
        log: Log,
        environment: Callable[[], dict[str, str]],
        brokered: dict[tuple[str, int], Handler],
    ) -> None:
        self.brokered = brokered
        self.plan = plan
        self.questions = questions
        self.log = log
        self.environment = environment

    @property
    def policy(self) -> Policy:
        return self.plan().policy

    def closed_ports(self) -> list[int]:
        return list(decide.closed_ports(self.policy, self.environment()))

    def patterns(self) -> list[str]:
        """The policy's list, and the hosts that the person has allowed since."""
        internet = self.policy.internet
        return [] if isinstance(internet.value, bool) else [*internet.listed, *self.questions.allowed("host")]

    def verdict(self, name: str, port: int, place: Place) -> Verdict:
        subject = Destination(
            name, port, place, tuple(self.questions.allowed(place.kind_of_answer)), self.environment()
        )
        return decide.decide(self.plan(), subject).verdict

    def allows(self, name: str, port: int, place: Place = Place.INTERNET) -> bool:
        return self.verdict(name, port, place) is Verdict.ALLOWED

    def _is_allowed_when_asked(self, name: str, address: str, port: int, place: Place) -> bool:
        if self.verdict(address, port, place) is not Verdict.ASKED:
            return False
        subject = locality.subject(address, port)
        question = f"Let this sandbox reach {subject}{f', which is {name}' if name not in subject else ''}?"
        return self.questions.ask("local", subject, [question, LOCAL_WARNING])

    def refuse_name(self, name: str, port: int) -> Refused:
        subject, internet = hosts.entry_for(name, port), self.policy.internet.value
        if internet is False:
            text = f"{subject} is refused: this project has no internet; see `autoiso explain {subject}`"
        else:
            text = f"{subject} is not on this project's list; allow it with `autoiso allow {subject}`"
        self.log.add("host", REFUSED, subject, "the internet is off" if internet is False else "not on the list")
        may_be_allowed = self.policy.within_ceiling((subject,))
        if internet and may_be_allowed and self.questions.standing_answer("host", subject) is None:
            question = [f"Let this sandbox reach {subject}?", "It was refused just now. Try again once you allow it."]
            self.questions.suggest("host", subject, question, text)
        return Refused(text)

    def connect(self, name: str, port: int, scheme: str = "https") -> tuple[socket.socket, SplitResult | None]:
        """Returns a connection to the host, or to the company proxy that is returned with it."""
        listed = self.allows(name, port)
        # Looking a name up lets it out, so only one that could be allowed is looked up.
        if not listed and self.verdict(name, port, locality.presumed_place(name)) is Verdict.REFUSED:
            raise self.refuse_name(name, port)
        proxy = company_proxy.for_host(self.environment(), scheme, name, port) if listed else None
        try:
            addresses = _resolve(name, port)
        except OSError:
            if proxy is None:
                raise
            addresses = []  # Behind a company proxy, often only the proxy can resolve.
        known = locality.networks()
        places = {each: locality.place_of_address(each, known) for each in addresses}
        allowed = [
            each
            for each in addresses
            if self.allows(name if places[each] is Place.INTERNET else each, port, places[each])
        ]
        if addresses and not allowed and self._is_allowed_when_asked(name, addresses[0], port, places[addresses[0]]):
            allowed = [each for each in addresses if self.allows(each, port, places[each])]
        if (addresses and not allowed) or (proxy and allowed != addresses):
            if not listed:
                raise self.refuse_name(name, port)
            self.log.add("host", REFUSED, f"{name}:{port}", "its address is local")
            raise Refused(f"{name} is refused: its address is local; see `autoiso explain {name}`")
        if proxy and proxy.scheme != "http":
            raise ConnectionError("autoiso can chain only to a company proxy whose address starts with http://")
        self.log.note("hosts", hosts.entry_for(name, port))
        if proxy:
            return socket.create_connection((proxy.hostname, company_proxy.port_of(proxy)), _CONNECT_SECONDS), proxy
        for address in allowed[:-1]:
            try:
                return socket.create_connection((address, port), _CONNECT_SECONDS / 6), None
            except OSError:
                continue
        return socket.create_connection((allowed[-1], port), _CONNECT_SECONDS), None
