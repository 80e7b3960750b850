"""Putting a key where a request has its placeholder, and a login where blanking took one out."""

import base64
import os
import re
from contextlib import suppress
from urllib.parse import unquote

from autoiso.policy.model import Consent
from autoiso.project import host_tools
from autoiso.rules.keys import Key
from autoiso.services.broker import masking
from autoiso.services.broker.conversation import Conversation, Replaced
from autoiso.services.broker.masking import Masks
from autoiso.services.broker.sources import HostKey, Login
from autoiso.services.context import Context
from autoiso.services.questions import allowing
from autoiso.services.transport.dialer import Refused
from autoiso.state.log import ALLOWED, REFUSED

# A server may show or store these, and none of them carries a key.
_NO_KEY = re.compile(
    rb"host|user-agent|referer|origin|from|range|via|forwarded|(?:accept|content|if|sec-fetch).*|.*-id"
)
_WANTS_LOGIN = (401, 403, 404)


def is_plain_path(path: str) -> bool:
    """Otherwise the server might take it for one outside the folder that it starts with."""
    return not re.search(r"/\.\.?(?:/|\Z)|//|\\|;", unquote(unquote(path)))


def _swapped(value: bytes, placeholder: bytes, key: bytes) -> bytes:
    if value[:6].lower() == b"basic ":
        with suppress(ValueError):
            if placeholder in (login := base64.b64decode(value[6:])):
                return b"Basic " + base64.b64encode(login.replace(placeholder, key))
    return value.replace(placeholder, key)


def masks_for(sent: bytes) -> Masks:
    """They cover a header's value, and a password within it."""
    secret = sent.rpartition(b" ")[2]
    found = masking.of_same_length(secret, b"")
    if sent.startswith(b"Basic "):
        user, _, password = base64.b64decode(secret).partition(b":")
        found |= masking.of_same_length(password or user, b"")
    return found


class ApiKeys:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.printed: dict[str, str] = {}
        self.wanted: set[str] = set()  # The servers at these addresses have asked for their login.

    def _require(self, consent: Consent, kind: str, subject: str, question: list[str]) -> None:
        if consent is Consent.NEVER or (
            consent is Consent.ASK and not self.context.questions.ask(kind, subject, question)
        ):
            self.context.log.add(kind, REFUSED, subject, "not approved")
            raise Refused(f"{subject} was not approved; on the host: {allowing(kind, subject)}")
        self.context.log.note("credentials", subject)
        self.context.log.add(kind, ALLOWED, subject)

    def with_keys(self, request: Conversation, keys: dict[str, HostKey]) -> tuple[Replaced, Masks]:
        """`keys` are by placeholder."""
        replaced: Replaced = {}
        masks: Masks = {}
        for placeholder, key in keys.items():
            stand_in, is_its_host = (
                placeholder.encode(),
                any(site[:2] == (request.name, request.port) for site in key.sites),
            )
            for name, value in request.headers if is_its_host else ():
                if not _NO_KEY.fullmatch(name.lower()) and _swapped(value, stand_in, b"") != value:
                    real = os.fsencode(self._value(key, request))
                    replaced[name.lower()] = sent = _swapped(value, stand_in, real)
                    masks |= (masks_for(sent) if real not in sent else {}) | masking.of_same_length(real, stand_in)
        return replaced, masks

    def _value(self, key: HostKey, request: Conversation) -> str:
        question = [
            f"Let this sandbox use your {key.name} at {request.host}?",
            "It can then do there whatever the key can, at your cost. It never sees the key.",
        ]
        self._require(self.context.policy.consent_for_key(key.name), "key", f"{key.name}@{request.host}", question)
        if key.command and not self.printed.get(key.name):
            printed = host_tools.run(self.context.panes.environment(), *key.command)
            self.printed[key.name] = printed.partition("\n")[0].strip()
        if value := key.value or self.printed[key.name]:
            return value
        raise Refused(f"the command for {key.name} printed nothing on the host")

    def forward_with_login(self, request: Conversation, logins: list[Login]) -> bool:
        """Returns False if none is for this request."""
        fitting = [
            login
            for login in logins
            if login.site[:2] == (request.name, request.port)
            and request.path.startswith(login.prefix)
            and is_plain_path(request.path)
        ]
        login = max(fitting, key=lambda each: len(each.prefix), default=None)
        # A person who has logged in inside has a login of their own.
        own = request.header(b"authorization").rpartition(b" ")[2]
        if login is None or (login.is_index and len(own) > 8 and b"autoiso" not in own):
            return False
        if login.is_index and (request.method not in ("GET", "HEAD") or request.has_body):
            return False
        if login.is_index and login.address not in self.wanted:
            request.read_ahead(0)
            if (head := request.send({b"authorization": None}, {})).status_code not in _WANTS_LOGIN:
                request.answer_with(head)
                return True
            request.hang_up()
        use = "download whatever that login can, but not publish" if login.is_index else "do there whatever it can"
        question = [f"Let this sandbox use your login for {login.address}?", f"It can then {use}. It never sees it."]
        self._require(self.context.policy.credential(Key.ALL_KEYS), "login", login.address, question)
        self.wanted.add(login.address)
        headers: Replaced = {name.encode(): value.encode() for name, value in login.headers.items()}
        if login.is_index:  # Some servers take such a header for the method.
            headers |= dict.fromkeys((b"x-http-method-override", b"x-http-method", b"x-method-override"))
        secret = [value for name, value in headers.items() if value and not _NO_KEY.fullmatch(name)]
        request.forward(headers, {real: mask for value in secret for real, mask in masks_for(value).items()})
        return True
