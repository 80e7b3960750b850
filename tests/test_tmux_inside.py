"""tmux from inside: its own panes, and no way out."""

import shlex
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from world import KEY, wait_for

from autoiso.services.tmux.commands import ALLOWED


def test_panes_are_opened_typed_into_and_read_in_the_same_sandbox(world, tmux):
    pane = tmux.start().prompt()
    new = pane.run("touch /tmp/shared; tmux split-window -d -h -c src -e MODE=dev -P -F '#{pane_id}'")
    pane.run(f"tmux send-keys -t {new} 'echo $MODE $PWD /tmp/sh*; cat ~/.ssh/id_ed25519' Enter")
    wait_for(lambda: "No such file" in pane.run(f"tmux capture-pane -pJ -t {new} | grep ."))
    assert f"dev {world.app}/src /tmp/shared" in pane.run(f"tmux capture-pane -pJ -t {new} | grep .")
    pane.run(f"tmux rename-window 'a#(b)' \\; resize-pane -t {new} -x 20")
    assert tmux.cmd("display", "-p", "-t", new, "#W #{pane_width}") == ["a__b_ 20"]
    pane.run(f"tmux kill-pane -t {new}")
    assert len(tmux.server.panes) == 1


def test_a_sandbox_reads_only_its_own_buffer(world, tmux):
    pane = tmux.start().prompt()
    tmux.cmd("set-buffer", "dummy-password")
    assert "no buffers" in pane.run("tmux show-buffer")
    assert pane.run(r"printf 'a\e[201~b' | tmux load-buffer -w -; tmux save-buffer - | wc -c") == "8"
    assert tmux.cmd("show-buffer") == ["a[201~b"]
    assert pane.run("seq 100000 >n; tmux load-buffer -b n n; tmux save-buffer -b n m; cmp n m && echo same") == "same"


def test_moving_to_a_host_pane_works_and_taking_the_focus_back_does_not(world, tmux):
    pane = tmux.start().prompt()
    host = tmux.opened_by(lambda: tmux.cmd("split-window", "-d", "-h", "autoiso bypass")).prompt("host")
    pane.run('tmux -S "${TMUX%%,*}" select-pane -t $TMUX_PANE -R')
    assert tmux.active().id == host.id
    pane.run("tmux select-pane -t $TMUX_PANE; tmux new-window")
    assert tmux.active().id == host.id


def test_keys_from_inside_do_not_follow_a_cd_to_the_host(world, tmux):
    world.autoiso("setup", "--yes", "--shell", "bash")
    pane = tmux.start().prompt()
    pane.type("tmux send-keys 'cd ~' Enter 'touch ~/ran' Enter")
    pane.prompt("host").run("true")
    assert not (world.home / "ran").exists()
    pane = tmux.window(world.app).prompt()
    pane.keys("cd ~", "Enter", "touch ~/ran", "Enter")
    wait_for((world.home / "ran").exists)


def test_a_pane_that_has_shown_the_host_cannot_be_read(world, tmux):
    world.autoiso("setup", "--yes", "--shell", "bash")
    pane = tmux.start(cwd=world.home).prompt("host")
    pane.run("cat .ssh/id_ed25519")
    pane.type("cd lab/app")
    assert "began as a shell on the host" in pane.prompt().run("tmux capture-pane -p -S -")
    pane = tmux.window(world.lab / "other").prompt()
    pane.run("cat notes")
    assert pane.run("tmux capture-pane -p | grep -c sibling-secre[t]") == "1"
    pane.type("cd ../app")
    assert "has shown another place" in pane.prompt(folder="app").run("tmux capture-pane -p -S -")


def test_libtmux_builds_a_session(world, tmux):
    script = """
import libtmux
session = libtmux.Server().new_session("work")
window = session.new_window(window_name="edit", attach=False)
window.split().send_keys("cat ~/.ssh/id_ed25519 >seen; touch done")
window.select_layout("tiled")
print(len(window.panes), window.window_name)
"""
    world.write("lab/app/build.py", script)
    assert tmux.start().prompt().run(f"{sys.executable} build.py") == "2 edit"
    wait_for((world.app / "done").exists)
    assert (world.app / "seen").read_text() == ""


def test_a_popup_runs_in_the_sandbox(world, tmux):
    pane = tmux.start().prompt()
    assert pane.run("tmux display-popup -E -w 50% 'echo $ISOLATE_ENV >/tmp/where'; cat /tmp/where") == str(world.app)


def test_a_server_of_its_own_still_works(world, tmux):
    assert tmux.start().prompt().run("tmux -L own -f /dev/null new -d -s mine; tmux -L own ls -F '#S'") == "mine"


def test_no_sequence_of_commands_runs_on_the_host_or_reads_a_host_pane(world, tmux):
    own = tmux.start().prompt()
    host = tmux.opened_by(lambda: tmux.cmd("split-window", "-d", "autoiso bypass")).prompt("host")
    host.run("cat ~/.ssh/id_ed25519")
    tmux.cmd("set-buffer", KEY)
    tmux.cmd("set-option", "-w", "synchronize-panes", "on")
    canary = world.home / "ran"
    touch = f"touch {canary}"
    payloads = [touch, f"#({touch})", f"; run-shell '{touch}'", f"x;{touch};", f"#{{E:#({touch})}}", "#{buffer_sample}"]
    words = st.sampled_from([*payloads, host.id, own.id, "Enter", "-", "1", "{last}", ":.+", "default-command", ";"])

    @st.composite
    def command(draw):
        name = draw(st.sampled_from([*ALLOWED, "run-shell", "if-shell", "pipe-pane", "set-hook", "bind-key", "source"]))
        known = ALLOWED[name].flags if name in ALLOWED else "t:"
        argv = [name]
        for flag in draw(st.lists(st.sampled_from([each for each in known if each != ":"] or "t"), max_size=2)):
            argv += [f"-{flag}", *([draw(words)] if f"{flag}:" in known else [])]
        return argv + draw(st.lists(words, max_size=2))

    driver = world.pane()
    socket = f"TMUX=/run/autoiso/services/tmux.sock,0,0 TMUX_PANE={own.id}"
    assert driver.run(f"{socket} tmux display -p '#D'") == own.id
    screen = host.text(history=True)

    @settings(max_examples=80)
    @given(
        st.lists(command().filter(lambda argv: not argv[0].startswith(("kill", "display-p"))), min_size=1, max_size=4)
    )
    def check(commands):
        for argv in commands:
            assert KEY not in driver.status(f"{socket} timeout 30 tmux {shlex.join(argv)} 2>&1")[1]
        for extra in [pane for pane in tmux.server.panes if pane.pane_id not in (own.id, host.id)]:
            extra.cmd("kill-pane")
        assert not canary.exists()

    check()
    assert not canary.exists() and "touch" not in host.text(history=True) and KEY in screen
    tmux.cmd("run-shell", touch)
    assert canary.exists()


@pytest.mark.parametrize("when", ["in the config", "later", "with no plugin"])
def test_the_terminal_does_not_answer_for_the_clipboard(world, tmux, when):
    ask = r"stty -echo; printf '\e]52;c;?\a'; read -rs -t 1 -d $'\a' got; stty echo; echo ${#got}"
    setting = "set -s set-clipboard on"
    plugin = {"plugin": "set -g default-command auto-isolate"} if when == "with no plugin" else {}
    pane = tmux.start(before="" if when == "later" else setting, **plugin).prompt()
    pane.expect_format("#{@autoiso-state}", "isolated")
    tmux.cmd(*setting.split())
    tmux.cmd("set-buffer", "dummy-password-from-the-host")
    assert int(pane.run(ask)) < 10
    if when != "later":
        assert int(tmux.window(world.home).prompt("host").run(ask)) > 30
