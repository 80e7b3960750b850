"""What applies when, and to whom, in a real tmux."""

import os
import signal
import subprocess

import pytest
from screens import PROMPT
from world import KEY, wait_for

DENY = '[files]\ndeny = ["main.c"]'


@pytest.fixture
def two(world, tmux):
    """Two isolated panes, in separate windows. The second is active."""
    first = tmux.start().prompt()
    second = tmux.window(world.app).prompt()
    second.expect_label("isolated")
    world.env["TMUX"] = f"{tmux.socket},{tmux.cmd('display', '-p', '#{pid}')[0]},0"
    return first, second


def reads_source(pane):
    return "stdio" in pane.run("cat ~/lab/app/src/main.c")


def restarted(pane, action, side="isolated", folder=r"\S*"):
    before = pane.format("#{pane_pid}")
    action()
    wait_for(lambda: pane.format("#{pane_pid}") != before, pane.text)
    return pane.prompt(side, folder)


def test_a_changed_setting_reaches_new_and_restarted_panes_only(world, tmux, two):
    first, second = two
    world.write(world.marker, DENY)
    assert reads_source(first) and not reads_source(tmux.window(world.app).prompt())
    second.run("cd src; echo earlier-output")
    restarted(second, lambda: second.type("autoiso restart --pane"), folder="src")
    assert not reads_source(second) and reads_source(first)
    assert "earlier-output" in second.text(history=True) and "cd src" in second.run("history")
    assert world.marker.read_text() == DENY


@pytest.mark.parametrize("side", ["host", "inside"])
def test_restarting_a_project_asks_before_ending_a_program(world, tmux, two, side):
    first, second = two
    other = tmux.window(world.lab / "other").prompt()
    other.run("kept=yes")
    first.type("sleep 100")
    first.expect_format("#{pane_current_command}", "sleep")
    world.write(world.marker, DENY)
    asker = second if side == "inside" else tmux.window(world.app, "bash", "-l").prompt("host")
    asker.type("autoiso restart")
    asker.expect(r"That ends sleep. Go on\?")
    asker.type("")
    asker.expect("Nothing was changed")
    asker.type("clear; autoiso restart")
    asker.expect(r"\A\s*That ends sleep")

    def agree():
        asker.type("y")
        if side == "inside":
            world.answer("restart")

    restarted(second, lambda: restarted(first, agree))
    assert not reads_source(first) and not reads_source(second) and other.run("echo $kept") == "yes"
    wait_for(lambda: len(world.sandboxes()) == 2)


def test_a_sandbox_cannot_end_other_panes_unasked(world, tmux, two):
    first, second = two
    first.run("unsaved=work")
    for pane_variable in (second, first):
        pid = pane_variable.run("echo $AUTOISO_PANE")
        options = "--yes" if pane_variable is second else "--yes --pane"
        call = world.start("auto-isolate", "sh", "-c", f"AUTOISO_PANE={pid} autoiso restart {options}")
        assert first.id in world.answer("no")["subject"]
        assert call.wait() == 125 and first.run("echo $unsaved") == "work"
    call = world.start("auto-isolate", "autoiso", "restart", "--yes")
    restarted(first, lambda: world.answer("restart"))
    assert {row["verdict"] for row in world.json("log") if row["kind"] == "restart"} == {"refused", "allowed"}


def test_off_and_on_set_the_default_for_new_panes_only(world, tmux, two):
    world.autoiso("off", "--yes")
    host = tmux.window(world.app).prompt("host")
    tmux.expect_status("NOT ISOLATED")
    assert "this project is off" in host.run("autoiso status") and KEY not in two[0].run("cat ~/.ssh/id_ed25519")
    tmux.window(world.lab / "other").prompt("isolated")
    assert world.run("isolate", "cat", world.home / ".ssh/id_ed25519").stdout == ""
    world.autoiso("on")
    tmux.window(world.app).prompt("isolated")
    assert host.run("cat ~/.ssh/id_ed25519") == KEY


def test_on_for_a_pane_applies_at_once_lasts_and_changes_no_default(world, tmux, two):
    world.autoiso("off", "--yes")
    pane = tmux.window(world.app / "src").prompt("host")
    restarted(pane, lambda: pane.type("autoiso on --pane"), folder="src").expect_label("isolated")
    restarted(pane, lambda: pane.type("autoiso restart --pane"))
    tmux.window(world.app).prompt("host")


def test_off_for_a_pane_needs_the_persons_answer_and_changes_no_other(world, tmux, two):
    first, second = two
    spy = "touch /tmp/up; until [ -e /tmp/go ]; do sleep 0.05; done; cat <&3 > ~/lab/app/stolen"
    second.run(f"cd src; (setsid sh -c '{spy}' 3<&0 &); until [ -e /tmp/up ]; do sleep 0.05; done")
    old_terminal = second.format("#{pane_pid}")
    second.type("autoiso off --pane")
    tmux.client.expect(f"Turn isolation off for pane {second.id}")
    tmux.client.expect("Type one of these words")
    restarted(second, lambda: tmux.client.type("off"), "host", "src").expect_label("bypassed")
    first.run("touch /tmp/go")
    wait_for((world.app / "stolen").exists)
    assert second.run("cat ~/.ssh/id_ed25519") == KEY and second.format("#{pane_pid}") != old_terminal
    assert "ssh" not in (world.app / "stolen").read_text() and KEY not in first.run("cat ~/.ssh/id_ed25519")
    tmux.window(world.app).prompt("isolated")
    restarted(first, lambda: world.autoiso("restart", "--yes"))
    assert "stays so" in second.run("autoiso restart --pane")


def test_the_menu(world, tmux, two):
    def choose(key):
        tmux.client.keys("C-b", "A")
        tmux.client.expect("Restart this pane")
        tmux.client.keys(key)

    pane = two[1]
    restarted(pane, lambda: choose("o"), "host").expect_label("bypassed")
    wait_for(lambda: "┌" not in tmux.client.text())
    restarted(pane, lambda: choose("i")).expect_label("isolated")
    wait_for(lambda: "┌" not in tmux.client.text())
    choose("s")
    tmux.client.expect("Effective policy")


def test_stop_ends_the_projects_sandboxes_even_without_a_keeper(world):
    orphan = world.pane("--read", "/usr")
    os.kill(world.processes("autoiso-keeper")[0], signal.SIGKILL)
    pane, other = world.pane(), world.pane(cwd=world.lab / "other")
    assert "lost its keeper" in world.autoiso("ps")
    assert world.run("autoiso", "stop").returncode == 125 and pane.works("true")
    world.autoiso("stop", "--yes")
    assert pane.process.wait() and orphan.process.wait() and other.works("true") and len(world.sandboxes()) == 1


def test_restart_and_off_without_tmux(world, terminal):
    screen = terminal("auto-isolate")
    screen.expect(PROMPT)
    screen.run("cd src")
    world.write(world.marker, DENY)
    screen.type("autoiso restart")
    screen.expect(r"isolated in[\s\S]*\[isolated\]src>")
    assert "Permission denied" in screen.run("cat main.c")
    screen.type("autoiso off --pane")
    world.answer("off")
    screen.expect(r"NOT isolated[\s\S]*\[host\]src>")
    screen.type("autoiso on --pane")
    screen.expect(r"\[isolated\]src>")


def outside(world, *argv, **options):
    return world.start("auto-isolate", "autoiso", "outside", "--", *argv, stderr=subprocess.PIPE, **options)


def test_outside_runs_what_was_shown_once_in_the_hosts_environment(world):
    script = "cat ~/.ssh/id_ed25519; echo $API_TOKEN $PWD >&2; cat; exit 7"
    call = outside(world, "sh", "-c", script, "\x1b[2K\r'", cwd=world.app / "src")
    question = "\n".join(world.answer("once")["question"])
    assert f"/sh -c '{script}' $'\\x1b[2K\\r\\''" in question and f"in {world.app}/src" in question
    printed, complaints = call.communicate("unseen input")
    assert (printed, call.returncode) == (KEY, 7) and f"{world.env['API_TOKEN']} {world.app}/src" in complaints
    again = outside(world, "touch", "ran")
    world.answer("no")
    assert again.wait() == 125 and not (world.app / "ran").exists()


def test_outside_is_not_led_astray_by_the_project(world):
    world.write("lab/app/bin/pwd", "#!/bin/sh\necho planted\n", 0o755)
    world.write("lab/app/dir/file")
    call = outside(world, "pwd", "-P", cwd=world.app / "dir", env={"PATH": f"{world.app}/bin:{world.env['PATH']}"})
    world.request()
    world.inside("mv dir moved; ln -s ~/.ssh dir")
    world.answer("once")
    assert call.communicate()[0] == f"{world.app}/moved\n"


def test_a_withdrawn_or_overlong_request_is_dropped(world):
    world.pane()
    call = outside(world, "true")
    world.request()
    call.send_signal(signal.SIGINT)
    wait_for(lambda: not world.json("requests"))
    assert "longer than" in outside(world, "echo", " " * 3000).communicate()[1]


def test_outside_cancels_by_default_and_can_pause_a_pane_until_its_restart(world, tmux, two):
    first, second = two
    second.type("autoiso outside -- touch ran; echo status $?")
    tmux.client.expect("Run this on the host")
    tmux.client.type("once")  # typed ahead
    tmux.client.expect("Type one of these words")
    tmux.client.type("")
    second.expect("status 125")
    second.type("autoiso outside -- touch ran")
    restarted(second, lambda: world.answer("off"), "host").expect_label("paused")
    tmux.expect_status(" bypassed ")
    assert not (world.app / "ran").exists()
    tmux.window(world.app).prompt("isolated")
    restarted(second, lambda: world.autoiso("restart", "--yes")).expect_label("isolated")
    first.prompt()


def test_a_flood_of_requests_cannot_bury_the_screen(world, tmux, two):
    flood = """
import socket, sys
for number in range(300):
    body = f"RequestCommand\\0/\\x002\\0allow\\0host{number}.test".encode()
    with socket.socket(socket.AF_UNIX) as control:
        control.connect("/run/autoiso/services/control.sock")
        control.sendall(len(body).to_bytes(4) + body); control.recv(999)
print("flo" + "oded")"""
    world.write("lab/app/flood.py", flood)
    two[1].type("python3 flood.py")
    two[1].expect("flooded")
    tmux.client.expect("Type one of these words")
    tmux.client.type("")
    wait_for(lambda: "┌" not in tmux.client.text())
    assert len(world.json("requests")) <= 20
    two[1].type("clear; python3 flood.py")
    two[1].expect(r"\A\s*flooded")
    assert "┌" not in tmux.client.text()


def test_loosening_from_inside_only_files_a_request(world, terminal):
    pane = world.pane()
    for command in ("off --yes", "forget --yes"):
        assert "waits as a request" in pane.status(f"autoiso {command}")[1]
    assert not world.works("cat ~/.ssh/id_ed25519")
    screen = terminal("autoiso", "requests")
    screen.expect(r"autoiso off --yes[\s\S]*for no:")
    screen.type("review")
    screen.expect(r"NOT isolated\? \[y/N\]")
    screen.type("y")
    screen.expect("Press Enter")
    assert world.inside("cat ~/.ssh/id_ed25519") == KEY


def test_a_sandbox_cannot_restart_its_way_into_a_project_that_is_off(world, tmux, two):
    first, second = two
    world.autoiso("off", "--yes")
    restarted(first, lambda: first.type("autoiso restart --pane"), "isolated")
    restarted(second, lambda: world.autoiso("restart", "--yes", "--target", second.id), "host")
