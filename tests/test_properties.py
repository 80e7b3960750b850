"""Seeded property tests and fuzzing."""

import os
import shutil
import socket
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from marker_strategies import FILES, FOLDERS, MARKERS, toml
from world import KEY, wait_for

from autoiso.base import control_messages, keeper_messages, pane_messages, session_messages, wire
from autoiso.base.pane_messages import Join, Joined
from autoiso.base.session_messages import Job
from autoiso.base.wire import Channel
from autoiso.plan import describe
from autoiso.plan.plan import make_plan
from autoiso.policy.evaluate import Evaluation, approve
from autoiso.project import resolve
from autoiso.rules import hosts
from autoiso.rules.keys import Key

PROBED = [f"{folder}/file" for folder in FOLDERS]


@pytest.fixture(autouse=True)
def probed_files(in_process):
    for path in PROBED:
        in_process.write(path[2:])


def evaluate(world):
    return Evaluation(resolve.locate(str(world.app)), [])


def trust(world, *markers):
    shutil.rmtree(world.state / "approvals", ignore_errors=True)
    for path, marker in zip((world.marker, world.app / ".isolate"), markers, strict=True):
        world.write(path, toml(marker))
    evaluation = evaluate(world)
    for marker in evaluation.markers:
        approve(marker.as_approved(), evaluation.location)


def verdicts(world, evaluation):
    plan = make_plan(evaluation)
    return {path: describe.file(plan, os.path.expanduser(path))["verdict"] for path in PROBED}


def powers(world):
    """Everything that a launch would now allow. The launch also turns the ratchet."""
    evaluation = evaluate(world)
    evaluation.remember()
    policy, found = evaluation.policy, set()
    for path, verdict in verdicts(world, evaluation).items():
        found |= {("read", path)} if verdict in ("read-only", "writable") else set()
        found |= {("write", path)} if verdict == "writable" else set()
    internet, local = policy.internet.value, policy.local.value
    for host in [("a.test", 443), ("b.a.test", 443), ("x.a.test", 443), ("c.test", 8080), ("z.test", 443)]:
        found |= {host} if internet is True or any(hosts.covers(p, *host) for p in internet or ()) else set()
    found |= {("port", port) for port in (1, 2, 3) if local is True or port in policy.local.listed}
    found |= {("asked", port) for port in (1, 2, 3) if local in (True, "ask") or port in policy.local.listed}
    found |= {("git", level) for level in range(policy.credential(Key.GIT))}
    devices = [path for path, grant in policy.grants.items() if grant.access == "device"]
    return found | {*policy.publish, *policy.env_passed, *devices}


def test_no_unapproved_edit_ever_widens_a_policy(world):
    @settings(max_examples=250)
    @given(MARKERS, MARKERS, st.lists(st.tuples(st.booleans(), st.none() | MARKERS), min_size=1, max_size=3))
    def check(outer, inner, edits):
        trust(world, outer, inner)
        before = powers(world)
        for is_outer, marker in edits:
            path = world.marker if is_outer else world.app / ".isolate"
            path.unlink(missing_ok=True) if marker is None else world.write(path, toml(marker))
            after = powers(world)
            assert after <= before
            before = after

    check()


def test_explain_agrees_with_the_real_sandbox(world):
    survey = "".join(
        f"test -w {p} && echo writable || {{ test -r {p} && echo read-only || echo no; }}\n" for p in PROBED
    )

    @settings(max_examples=60)
    @given(st.fixed_dictionaries({}, optional=FILES), st.fixed_dictionaries({}, optional=FILES))
    def check(outer, inner):
        trust(world, outer, inner)
        explained = [v if v in ("writable", "read-only") else "no" for v in verdicts(world, evaluate(world)).values()]
        assert world.inside(survey).split() == explained

    check()


DECLARED = [
    kind
    for module in (control_messages, keeper_messages, pane_messages, session_messages)
    for kind in vars(module).values()
    if isinstance(kind, type) and issubclass(kind, wire.Message) and kind.__name__ != "Stop"
]
WORDS = st.sampled_from(["", "0", "1", "2", "-1", "300", "19", "none", "allow", "/", "/usr", "..", "\x1b[2J"])


def framed(fields):
    body = "\0".join(fields).encode()
    return len(body).to_bytes(4) + body


MESSAGES = st.binary(max_size=12) | st.builds(
    lambda kind, words, more: framed([kind.__name__, *words[: len(kind.field_types) + more]]),
    st.sampled_from(DECLARED),
    st.lists(WORDS, min_size=7, max_size=12),
    st.sampled_from([0, 0, 1, 2]),
)


@pytest.mark.parametrize("name", ["keeper.sock", "services/control.sock"])
def test_the_keeper_survives_any_message(world, name):
    pane = world.pane()
    [folder] = world.runtime.glob("autoiso/sandboxes/*")
    [keeper] = world.processes("autoiso-keeper")
    open_before = len(os.listdir(f"/proc/{keeper}/fd"))

    @settings(max_examples=500)
    @given(MESSAGES, st.integers(0, 3))
    def check(message, descriptors):
        channel = Channel.connect(str(folder / name))
        with socket.socket(fileno=channel.socket.detach()) as connection, open(os.devnull) as file:
            socket.send_fds(connection, [message or b"\0"], [file.fileno()] * descriptors)
            connection.shutdown(socket.SHUT_WR)
            connection.settimeout(20)
            try:
                while connection.recv(1 << 16):
                    pass
            except ConnectionResetError:
                pass

    check()
    assert world.processes("autoiso-keeper") == [keeper] and not pane.works("cat ~/.ssh/id_ed25519")
    wait_for(lambda: len(os.listdir(f"/proc/{keeper}/fd")) <= open_before)


def test_the_launcher_survives_any_spawner(world):
    """A stand-in for the keeper plays the monitor too."""
    world.may_crash = True  # The stand-in reports crashes, among other things.
    world.pane()
    [path] = world.runtime.glob("autoiso/sandboxes/*/keeper.sock")
    path.rename(path.with_name("real"))
    listener = wire.listen(str(path))

    @settings(max_examples=120)
    @given(st.lists(MESSAGES, max_size=3))
    def check(messages):
        quiet = {"stderr": subprocess.PIPE, "start_new_session": True}
        launcher = world.start("auto-isolate", "cat", world.home / ".ssh/id_ed25519", **quiet)
        keeper = wire.accept(listener)
        monitor = Channel.adopt(keeper.receive_with_fds(Join)[1][0])
        keeper.send(Joined([], {}))
        for fd in monitor.receive_with_fds(Job)[1]:
            os.close(fd)
        monitor.socket.sendall(b"".join(messages))
        monitor.close()
        keeper.close()
        printed, complaints = launcher.communicate(timeout=20)
        assert 0 <= launcher.returncode < 256 and KEY not in printed
        assert "Traceback" not in complaints and "\x1b" not in complaints

    check()
    listener.close()
    path.with_name("real").replace(path)
