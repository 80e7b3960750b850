"""Seeded property tests and fuzzing."""

import json
import os
import shutil
import socket
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from world import KEY, wait_for

from autoiso.base import wire
from autoiso.base.errors import Refusal
from autoiso.base.pane_messages import Job
from autoiso.base.wire import Channel
from autoiso.linux.process import Command
from autoiso.plan import describe
from autoiso.plan.plan import make_plan
from autoiso.policy import bash_options
from autoiso.policy.evaluate import Evaluation, approve
from autoiso.project import resolve
from autoiso.rules import hosts
from autoiso.rules.parse import parse

FOLDERS = ["~/a", "~/a/b", "~/a/b/c", "~/d", "~/lab/app/src"]
PATHS = st.lists(st.sampled_from(FOLDERS), max_size=3)
PATTERNS = st.lists(st.sampled_from([*FOLDERS, "b", "!b", "f*", "!file", "c/", "!~/a/b"]), max_size=3)
HOSTS = st.lists(st.sampled_from(["a.test", "*.a.test", "b.a.test", "c.test:8080"]), max_size=2)
FILES = {"files.read": PATHS, "files.write": PATHS, "files.deny": PATTERNS, "files.protect": PATTERNS}
MARKERS = st.fixed_dictionaries(
    {},
    optional=FILES
    | {
        "use": st.lists(st.sampled_from(["review", "offline", "gpu"]), max_size=1),
        "network.internet": st.booleans() | HOSTS,
        "network.local": st.booleans() | st.lists(st.sampled_from([1, 2]), max_size=2),
        "network.publish": st.lists(st.sampled_from([1, 2]), max_size=2),
        "credentials.git": st.sampled_from([True, False, "ask"]),
        "env.pass": st.lists(st.sampled_from(["A", "B*"]), max_size=2),
    },
)
PROBED = [f"{folder}/file" for folder in FOLDERS]


def toml(marker):
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in marker.items())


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
    return {path: describe.path(plan, os.path.expanduser(path))["verdict"] for path in PROBED}


def powers(world):
    """Everything that a launch would now allow. The launch also turns the ratchet."""
    evaluation = evaluate(world)
    evaluation.remember()
    policy, found = evaluation.policy, set()
    for path, verdict in verdicts(world, evaluation).items():
        found |= {("read", path)} if verdict in ("read-only", "writable") else set()
        found |= {("write", path)} if verdict == "writable" else set()
    internet, local = (policy.switches[f"network.{name}"].value for name in ("internet", "local"))
    for host in [("a.test", 443), ("b.a.test", 443), ("x.a.test", 443), ("c.test", 8080), ("z.test", 443)]:
        found |= {host} if internet is True or any(hosts.covers(p, *host) for p in internet or ()) else set()
    found |= {("port", port) for port in (1, 2, 3) if local is True or port in (local or ())}
    found |= {("git", level) for level in range([False, "ask", True].index(policy.credential("git")))}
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


@settings(max_examples=500)
@given(MARKERS, st.data())
def test_a_mangled_marker_parses_or_is_refused_with_its_line(marker, data):
    content = bytearray(toml(marker).encode() + b"\n")
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(content)))
        content[at : at + data.draw(st.integers(0, 3))] = data.draw(
            st.sampled_from([b"", b"[", b'"', b"\xff", b"\n", b".", b"={}", b"1"])
        )
    try:
        assert all(rule.lines[0] <= content.count(b"\n") + 1 for rule in parse(bytes(content), "m"))
    except Refusal as refusal:
        assert refusal.cause.split(":")[1].isdigit() and refusal.hint


WORDS = [
    *bash_options._ARITY,
    "--cap-add",
    "--args",
    "--",
    "",
    "/",
    "/dev",
    "/dev/null",
    "/dev/dri/",
    "/proc",
    "/tmp",
    "..",
    "a b",
    "$HOME",
    "*",
    "A=B",
    "\n",
    "//usr",
    "0700",
]


@settings(max_examples=2000)
@given(st.lists(st.sampled_from(WORDS), max_size=6))
def test_any_bash_options_translate_to_known_rules_or_are_refused(words):
    try:
        rules = bash_options.translate(words, "/p/.isolate", " ".join(words), {})
    except Refusal as refusal:
        assert refusal.cause.removeprefix("unsupported-policy: ").startswith("/p/.isolate")
        return
    for rule in rules:
        assert rule.key.split(".")[0] in ("bind", "env", "files", "network", "home")
        if rule.key.startswith("bind."):
            assert all(path == os.path.normpath(path) and path.startswith("/") for path in rule.value)
            assert any(word.startswith(("--bind", "--dev-bind")) for word in words) or rule.key != "bind.write"


TEXT = st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]), max_size=20)


@given(st.lists(TEXT, min_size=1), st.dictionaries(st.from_regex(r"[A-Z]+", fullmatch=True), TEXT, min_size=1))
def test_a_job_arrives_as_it_was_sent(argv, env):
    sender, receiver = Channel.pair()
    Job("none", ["/"], 0o22, Command("program", argv), env).send(sender, [])
    job, _ = Job.receive(receiver)
    assert (job.command.argv, job.env) == (argv, env)


VERBS = [
    "join",
    "hold",
    "leave",
    "sweep",
    "answer",
    "switch",
    "restart",
    "status",
    "path",
    "host",
    "outside",
    "command",
    "pane-off",
    "exit",
    "stopped",
    "plan",
    "allow",
    "",
    "0",
    "1",
    "-1",
    "300",
    "19",
    "/",
    "/usr",
    "..",
    "\x1b[2J",
]


def framed(fields):
    body = "\0".join(fields).encode()
    return len(body).to_bytes(4) + body


MESSAGES = st.lists(st.sampled_from(VERBS), min_size=1, max_size=7).map(framed) | st.binary(max_size=12)


@pytest.mark.parametrize("name", ["keeper.sock", "outlets/desk.sock"])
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
        monitor = Channel.adopt(keeper.receive_with_fds()[1][0])
        keeper.send("joined")
        for fd in Job.receive(monitor)[1]:
            os.close(fd)
        monitor.socket.sendall(b"".join(messages))
        monitor.close()
        keeper.close()
        printed, complaints = launcher.communicate(timeout=20)
        assert 0 <= launcher.returncode < 256 and KEY not in printed
        assert "Traceback" not in complaints and "\x1b" not in complaints

    check()
    listener.close()
