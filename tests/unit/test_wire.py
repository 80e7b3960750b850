import os
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autoiso.base import wire
from autoiso.base.control_messages import Output, Restart
from autoiso.base.pane_messages import Done, Join, TmuxAddress
from autoiso.base.session_messages import Exited, Stopped, WantsToLeave
from autoiso.base.wire import Channel

TEXT = st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]), max_size=8) | st.just("none")
ADDRESSES = st.none() | st.builds(TmuxAddress, TEXT, TEXT, TEXT, st.integers())
FLAGS, VARIABLES = st.lists(st.tuples(TEXT, TEXT)), st.dictionaries(TEXT, TEXT)
MESSAGES = (
    st.builds(
        Join,
        st.integers(),
        TEXT,
        TEXT,
        st.booleans(),
        st.booleans(),
        st.booleans(),
        st.booleans(),
        TEXT,
        TEXT,
        ADDRESSES,
        TEXT,
        TEXT,
        FLAGS,
        VARIABLES,
    )
    | st.builds(Output, st.booleans(), st.binary())
    | st.builds(Restart, st.dictionaries(st.integers(), TEXT), st.booleans())
)


@given(MESSAGES)
def test_a_message_arrives_as_it_was_sent(message):
    sender, receiver = Channel.pair()
    sender.send(message)
    assert receiver.receive(Join, Output, Restart) == message


@pytest.mark.parametrize(
    "body", [b"", b"Exited", b"Exited\0x", b"Exited\x001\x002", b"Stopped\x001", b"Restart\x00999999999999\x001"]
)
def test_a_malformed_or_unexpected_message_is_none(body):
    assert wire.decode(b"Exited\x001", (Exited, Restart)) == Exited(1) != Stopped(1)
    assert wire.decode(body, (Exited, Restart)) is None


def test_a_sandboxs_messages_are_short():
    for size, arrives in ((60_000, True), (70_000, False)):
        sender, receiver = Channel.pair()
        sender.send(WantsToLeave("x" * size, "", [], "", ""))
        assert (receiver.receive(WantsToLeave, Done) is not None) == arrives


def test_neither_side_waits_for_a_stalled_peer():
    sender, receiver = Channel.pair()
    started = time.monotonic()
    sender.socket.send(b"\0\0\0\x09Exi")
    assert receiver.receive(Exited, seconds=0.05) is None
    assert not sender.send(Done(["x" * (8 << 20)]), seconds=0.05)
    assert time.monotonic() - started < 5


def test_descriptors_that_were_not_asked_for_are_closed():
    sender, receiver = Channel.pair()
    before = os.listdir("/proc/self/fd")
    sender.send(Exited(0), [0, 1])
    assert receiver.receive(Exited) == Exited(0) and os.listdir("/proc/self/fd") == before
