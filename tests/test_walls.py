"""A wall says that it is one, and the desktop is there narrowly."""

import json
import subprocess
import sys

import pytest
from world import wait_for


@pytest.mark.parametrize(
    ("script", "fix"),
    [
        ("cp ~/Downloads/x .", "autoiso allow ~/Downloads/x"),
        ("mkdir -p out && cat ~/Downloads/x", "autoiso allow ~/Downloads/x"),
        ("cat ../other/notes", "autoiso allow ~/lab/other/notes"),
        ("touch ~/data/new", "read-only in this sandbox; to change that: autoiso allow --write"),
        ("echo x >~/Downloads/new", "autoiso allow --write ~/Downloads\n"),
        ("cat .env", "is denied in this sandbox"),
        ("sudo -n true", "sudo cannot work"),
        ("docker ps; false", "autoiso outside -- docker"),
        ('test "$API_TOKEN"', "autoiso allow '$API_TOKEN'"),
    ],
)
def test_a_failure_names_its_wall(world, script, fix):
    world.write("data/x")
    world.write("lab/app/.env")
    world.approve('[files]\nread = ["~/data"]\ndeny = [".env"]')
    assert fix in world.attempt(script).stderr


@pytest.mark.parametrize(
    "script", ["grep nothing /etc/passwd", "/bin/cat src/missing", "test $UNSET_ON_BOTH", "cat /tmp/x"]
)
def test_an_ordinary_failure_gets_no_line(world, script):
    result = world.attempt(script)
    assert result.returncode and "autoiso" not in result.stderr


def test_the_line_is_the_same_whether_or_not_the_path_exists(world):
    missing = world.attempt("cat ~/Downloads/x").stderr
    world.autoiso("stop", "--yes")
    world.write("Downloads/x")
    assert world.attempt("cat ~/Downloads/x").stderr == missing


def test_a_file_in_the_private_home_is_pointed_out(world):
    assert "~/todo.txt is in this project's private home" in world.attempt("echo x >~/todo.txt").stderr
    assert world.host(f"cat {world.json('explain', '~/todo.txt')['kept_at']}") == "x"


def test_an_agent_without_sockets_gets_status_explain_and_log(world):
    world.offline()
    world.approve('[network]\ninternet = ["example.test"]')
    script = """
import ctypes, os, sys
library = ctypes.CDLL("libseccomp.so.2")
library.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(library.seccomp_init(0x7FFF0000))
library.seccomp_rule_add(rules, 0x50001, library.seccomp_syscall_resolve_name(b"connect"), 0)
library.seccomp_load(rules)
os.execvp("autoiso", ["autoiso", *sys.argv[1:]])
"""
    world.write("lab/app/nested.py", script)
    pane = world.pane()
    assert not pane.works("curl -s https://refused.test")
    pane.run("sleep 0.5")  # The notice of that goes by.
    for words in ("status", "explain ~/Downloads", "explain refused.test", "explain API_TOKEN", "log"):
        nested, direct = (
            json.loads(pane.run(f"{how} {words} --json")) for how in (f"{sys.executable} nested.py", "autoiso")
        )
        assert nested and (nested == direct or nested["policy"] == direct["policy"])
    assert "refused.test" in pane.run("autoiso log")
    assert "outside the agent's own sandbox" in pane.status(f"{sys.executable} nested.py allow ~/x")[1]


def test_agents_get_an_instruction_in_the_private_home_only(world):
    for folder in (".claude", ".codex", ".copilot", ".gemini"):
        (world.home / folder).mkdir()
    found = world.inside(
        "grep -rl 'autoiso explain' ~/.claude ~/.codex ~/.copilot ~/.gemini; echo $OPENCODE_CONFIG_CONTENT"
    )
    *named, config = found.splitlines()
    assert len(named) == 4 and "autoiso explain" in world.inside(f"cat {json.loads(config)['instructions'][0]}")
    assert not list((world.home / ".claude").iterdir())


@pytest.fixture
def desktop(world):
    """The host's desktop programs write what they are given into one file."""
    for name in ("xdg-open", "notify-send", "wl-copy"):
        world.write(world.root / "desktop" / name, f'#!/bin/sh\n{{ echo {name} "$@"; cat; }} >>~/asked\n', 0o755)
    world.env |= {"PATH": f"{world.root}/desktop:{world.env['PATH']}", "WAYLAND_DISPLAY": "dummy"}
    return world.write("asked").read_text


def test_an_address_opens_after_asking(world, desktop, attend):
    attend()
    for choice in ("no", "open"):
        opener = world.start("auto-isolate", "sh", "-c", f"$BROWSER 'https://example.test/{choice}?a=1&b=2'")
        world.answer(choice)
        assert (opener.wait() == 0) == (choice == "open")
    assert wait_for(desktop) == "xdg-open https://example.test/open?a=1&b=2\n"
    for address in ("file:///etc/passwd", "src/main.c", "https://x.test/`id`", "vscode://x"):
        assert "only an http or https" in world.run("auto-isolate", "xdg-open", address).stderr


def test_notifying_and_copying_work_within_limits(world, desktop):
    world.inside(r"printf 'copied\e[201~' | xclip -selection clipboard")
    wait_for(lambda: "copied[201~" in desktop())
    assert "cannot read" in world.run("auto-isolate", "xclip", "-o").stderr
    flood = world.start(
        "auto-isolate",
        "sh",
        "-ec",
        "for n in $(seq 20); do notify-send -u low done '<b>'; done",
        stderr=subprocess.STDOUT,
    )
    assert "too many" in flood.communicate()[0]
    wait_for(lambda: "app (isolated): done &lt;b&gt;" in desktop())
    assert desktop().count("notify-send") < 10
