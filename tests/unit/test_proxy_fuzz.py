"""The proxy's parser, the host matcher and the resolver's parser, on generated input."""

import re
import socket
import threading
from types import SimpleNamespace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from autoiso.plan.plan import make_plan
from autoiso.policy.evaluate import Evaluation
from autoiso.project import resolve
from autoiso.rules import hosts
from autoiso.services.network import names
from autoiso.services.transport import dialer, proxy

PIECES = [
    "site",
    ".test",
    "site.test",
    "evil.test",
    "a",
    ".",
    "*",
    ":",
    "80",
    "443",
    "99999",
    "@",
    "/",
    "?",
    "#",
    "\\",
    "%00",
    "\0",
    " ",
    "\t",
    "\r\n",
    "\n",
    "[",
    "]",
    "::1",
    "-",
    "\u212a",
    "\u3002",
    "\uff18",
    "é",
    "0x7f",
]
NAMES = st.lists(st.sampled_from(PIECES), max_size=7).map("".join)
HEADERS = st.sampled_from(
    [
        "Host: site.test",
        "Host: evil.test",
        "Content-Length: 4",
        "Content-Length: -1",
        " folded",
        "Transfer-Encoding: chunked",
        "Expect: 100-continue",
        "X: \0",
        "Connection: host",
    ]
)


@st.composite
def requests(draw):
    form = draw(
        st.sampled_from(["CONNECT {}", "CONNECT {}:443", "GET http://{}/", "POST http://a.site.test{}", "GET {}"])
    )
    lines = [form.format(draw(NAMES)) + " HTTP/1.1", *draw(st.lists(HEADERS, max_size=3)), "Host: x"]
    if draw(st.booleans()) and any(line.startswith("Host") for line in lines[:-1]):
        lines.pop()
    return "\r\n".join([*lines, "", draw(st.sampled_from(["", "0\r\n\r\n", "GET http://evil.test/"]))]).encode()


@pytest.fixture
def lookups(monkeypatch, home):
    """The names that reach the resolver, which here knows none."""
    seen = []

    def resolve(name, port):
        seen.append((name, port))
        raise socket.gaierror("unknown")

    monkeypatch.setattr(dialer, "_resolve", resolve)
    return seen


def test_only_listed_names_are_ever_looked_up(lookups, home):
    (home / ".isolate").write_text('[network]\ninternet = ["*.site.test", "site.test"]\nlocal = false')
    plan = make_plan(Evaluation(resolve.locate(str(home)), []))
    silent = SimpleNamespace(allowed=lambda _: [], standing_answer=lambda *_: False)
    connector = dialer.Dialer(lambda: plan, silent, SimpleNamespace(add=lambda *_: None), dict, {})

    @settings(max_examples=1500)
    @given(requests() | st.binary(max_size=200))
    @example(b"CONNECT evil.test\0.site.test:443 HTTP/1.1\r\nHost: x\r\n\r\n")
    @example(b"GET http://site.test@evil.test/ HTTP/1.1\r\nHost: x\r\n\r\n")
    @example(b"GET http://site.test/ HTTP/1.1\r\nHost: x\r\nX: " + b"x" * 300_000)
    def check(data):
        client, server = socket.socketpair()
        with client, server:
            sender = threading.Thread(target=lambda: (client.sendall(data), client.shutdown(socket.SHUT_WR)))
            sender.start()
            proxy.serve(connector, server)
            sender.join()
            assert re.match(rb"HTTP/1.1 (400|403|502) autoiso: [ -~]*\r\n", client.recv(1 << 16))

    check()
    assert lookups
    for name, port in lookups:
        assert re.fullmatch(r"([a-z0-9_-]+\.)*site\.test", name) and port in hosts.DEFAULT_PORTS


@settings(max_examples=1500)
@given(NAMES)
def test_the_matcher_compares_whole_labels(text):
    parsed = hosts.parse(text)
    if parsed is not None:
        assert re.fullmatch(r"[a-z0-9_.*:\[\]-]+", parsed[0])
        labels = parsed[0].split(".")
        assert hosts.covers("*.site.test", parsed[0], 443) == (len(labels) > 2 and labels[-2:] == ["site", "test"])


PATTERNS = st.lists(st.sampled_from(["a.test", "*.a.test", "b.a.test", "*.b.a.test", "a.test:80", "*.test:8080"]))


@given(PATTERNS, PATTERNS, st.sampled_from(["a.test", "b.a.test", "c.b.a.test"]), st.sampled_from([80, 443, 8080]))
def test_an_intersection_allows_nothing_that_either_list_refuses(first, second, name, port):
    if any(hosts.covers(pattern, name, port) for pattern in hosts.intersect(tuple(first), tuple(second))):
        assert all(any(hosts.covers(pattern, name, port) for pattern in each) for each in (first, second))


@settings(max_examples=500)
@given(
    st.lists(st.binary(max_size=8) | st.sampled_from([b"lan", b"evil.lan", b"a"]), max_size=4), st.binary(max_size=6)
)
def test_a_query_is_read_as_a_server_would_read_it(labels, tail):
    encoded = b"".join(bytes([len(label)]) + label for label in labels)
    name, asked = names.question(b"id\1\0\0\1" + bytes(6) + encoded + b"\0" + tail) or ("", b"")
    if name:
        assert asked[:-5].lower() == b"".join(bytes([len(part)]) + part.encode() for part in name.split("."))
