"""The broker's parser and its masking of replies, on generated input."""

import socket
from contextlib import suppress

from hypothesis import example, given, settings
from hypothesis import strategies as st

from autoiso.services.broker import masking, pushes
from autoiso.services.broker.conversation import Conversation

SECRET = b"dummy-dummy-0123456789"
STARTS = [b"GET /", b"POST /a", b"GET https://evil.test/", b"CONNECT evil.test:443", b"GET //evil.test/", b"OPTIONS *"]
HEADERS = [
    *(b"Host: site.test", b"Host: evil.test", b"Host: site.test:1", b"Host: site.test@evil.test", b"Host: SITE.test."),
    *(b"Content-Length: 4", b"Content-Length: -1", b"Transfer-Encoding: chunked", b"Expect: 100-continue"),
    *(b" folded", b"X: \0", b"Connection: host", b"Upgrade: websocket", b"X: a\rHost: evil.test"),
]
REQUESTS = st.builds(
    lambda start, headers, body: b"\r\n".join([start + b" HTTP/1.1", *headers, b"", body]),
    st.sampled_from(STARTS),
    st.lists(st.sampled_from(HEADERS), max_size=4),
    st.sampled_from([b"", b"body", b"0\r\n\r\n", b"4\r\nbody\r\n0\r\n\r\n", b"f\r\n"]),
)


def test_a_credential_goes_only_with_a_request_for_its_own_host():
    forwarded = []

    @settings(max_examples=800)
    @given(st.lists(REQUESTS | st.binary(max_size=40), max_size=3).map(b"".join))
    @example(b"GET / HTTP/1.1\r\nHost: site.test\r\n\r\nGET / HTTP/1.1\r\nHost: evil.test\r\n\r\n")
    def check(data):
        servers = []

        def connect(name, port, closing):
            assert (name, port) == ("site.test", 443)
            ours, server = socket.socketpair()
            server.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(SECRET), SECRET))
            server.shutdown(socket.SHUT_WR)
            servers.append(server)
            return closing.enter_context(ours)

        client, broker = socket.socketpair()
        with client, broker:
            client.sendall(data)
            client.shutdown(socket.SHUT_WR)
            with suppress(OSError):
                Conversation(broker, ("site.test", 443), connect).serve(
                    lambda request: request.forward({b"x-api-key": SECRET}, masking.of_same_length(SECRET, b""))
                )
            broker.shutdown(socket.SHUT_WR)
            assert SECRET not in client.makefile("rb").read()
        for server in servers:
            with server:
                head = server.recv(1 << 16).partition(b"\r\n\r\n")[0].lower().split(b"\r\n")
            assert head == [b""] or [line for line in head if line.startswith(b"host:")] == [b"host: site.test"]
            forwarded.append(head)

    check()
    assert forwarded


@given(st.lists(st.sampled_from([SECRET, SECRET[:6], SECRET[:12], b"d", b" "])).map(b"".join), st.integers(1, 30))
def test_no_cut_of_a_reply_lets_a_secret_through(data, size):
    stream = masking.Stream(masking.of_same_length(SECRET, b""))
    passed = b"".join(stream.feed(data[at : at + size]) for at in range(0, len(data), size)) + stream.finish()
    assert len(passed) == len(data) and SECRET[8:] not in passed
    assert SECRET in data or passed == data


@given(st.binary(max_size=20), st.integers(0, 100))
def test_a_push_that_is_cut_or_damaged_is_never_read_as_harmless(noise, cut):
    line = b"%b %b refs/heads/main\0caps" % (b"1" * 40, b"0" * 40)
    whole = b"%04x%b0000" % (len(line) + 4, line)
    assert [update.deletes for update in pushes.updates(whole + noise)] == [True]
    assert pushes.updates(whole[:cut]) is None
