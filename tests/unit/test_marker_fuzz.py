import os

from hypothesis import given, settings
from hypothesis import strategies as st
from marker_strategies import MARKERS, toml

from autoiso.base.errors import Refusal
from autoiso.policy import bash_options
from autoiso.rules.parse import parse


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
