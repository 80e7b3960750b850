import os
import shlex
import time

import pytest
from world import BIN, CHECKOUT, KEY, TOKEN, wait_for


def test_a_day_in_an_isolated_pane(world, tmux):
    pane = tmux.start(cwd=world.app / "src").prompt(folder="src")
    assert pane.run("cc main.c -o main && ./main") == "built"
    assert "second" in pane.run("git add main && git commit -qm second && git log --oneline | cat")
    assert pane.run("/usr/bin/python3 -m venv v && v/bin/python -c 'print(6*7)'") == "42"
    assert "second" in world.host("git log --oneline")

    secrets = "cat ~/.ssh/* ~/.config/gh/* ~/lab/other/notes; printenv API_TOKEN"
    assert "dummy" not in pane.run(secrets) and "sibling-secret" not in pane.text()
    tmux.expect_status(" isolated ")

    bypass = tmux.press("E").prompt("host", "src")
    shown = bypass.run(secrets)
    assert all(secret in shown for secret in (KEY, TOKEN, "dummy-gh-token", "sibling-secret"))
    tmux.expect_status(" bypassed ")
    assert bypass.format("#{window_name}") == "NOT ISOLATED"

    ordinary = tmux.window(world.home).prompt("host")
    assert ordinary.run("cat ~/.ssh/id_ed25519") == KEY
    assert ordinary.run("echo $$") == ordinary.format("#{pane_pid}")
    wait_for(lambda: not {"isolated", "bypassed"} & set(tmux.status_line().split()))


def test_job_control_resize_and_what_tmux_reports(world, tmux):
    pane = tmux.start().prompt()
    pane.type("cd src; sleep 100")
    pane.expect_format("#{pane_current_command} #{window_name} #{pane_current_path}", f"sleep sleep {world.app}/src")
    pane.keys("C-z")
    pane.expect("Stopped")
    pane.type("fg")
    pane.expect_format("#{pane_current_command}", "sleep")
    pane.keys("C-c")
    assert pane.prompt().run("echo $?") == "0"
    assert pane.run("sh -c 'echo via-tty > $(tty)'") == "via-tty"
    pane.type("sh -c 'trap \"stty size; exit\" WINCH; echo wait''ing; while :; do sleep 0.1; done'")
    pane.expect("^waiting")
    tmux.cmd("resize-window", "-x", "91", "-y", "31")
    pane.expect("^31 91")


def test_panes_share_one_sandbox_until_the_last_closes(world, tmux):
    tmux.start(cwd=world.home)
    first = tmux.window(world.app).prompt()
    first.run("echo shared > /tmp/note; (setsid sleep 4242 &)")
    second = tmux.window(world.app / "src").prompt()
    first.type("exit")
    assert second.run("cat /tmp/note; pgrep -cf 'sleep 424[2]'").split() == ["shared", "1"]
    assert "No such file" in tmux.window(world.lab / "other").prompt().run("cat /tmp/note")
    assert len(world.sandboxes()) == 2
    tmux.cmd("kill-pane", "-t", second.id)
    wait_for(lambda: len(world.sandboxes()) == 1)


@pytest.mark.parametrize("wander", ["..", "~", "/", "link"])
@pytest.mark.parametrize("key", ["%", "|", "c"])
def test_a_split_stays_in_its_project(world, tmux, wander, key):
    (world.app / "link").symlink_to("/usr")
    custom = 'bind | split-window -h -c "#{pane_current_path}"\nbind c new-window -c "#{pane_current_path}"'
    tmux.start(cwd=world.home, before=custom)
    tmux.window(world.app).prompt().run(f"cd {wander}")
    assert tmux.press(key).prompt().run("echo $ISOLATE_ENV $PWD") == f"{world.app} {world.app}"


def test_control_without_the_split_bindings_the_sandbox_picks_the_folder(world, tmux):
    pane = tmux.start(before='set -g @autoiso-splits off\nbind | split-window -c "#{pane_current_path}"')
    pane.prompt().run("cd ..")
    assert tmux.press("|").prompt().run("cat other/notes") == "sibling-secret"


def test_splits_keep_the_folder_and_leave_host_panes_alone(world, tmux):
    recipe = "bind v run-shell -C 'split-window -v -l 20 #{E:@autoiso-split}'"
    tmux.start(cwd=world.home, before=recipe).prompt("host").run("cd /usr")
    assert tmux.press('"').prompt("host").run("pwd") == str(world.home)
    tmux.window(world.app).prompt().run("cd src")
    assert tmux.press("v").prompt().run("pwd") == f"{world.app}/src"
    tmux.client.keys("C-b", ">")
    tmux.client.expect("Horizontal Split")
    assert "Split window vertically" in str(tmux.cmd("list-keys", "-N"))
    assert tmux.opened_by(lambda: tmux.client.keys("h")).prompt().run("pwd") == f"{world.app}/src"


def test_a_project_name_stays_text(world, tmux):
    project = world.repository(world.lab / "a b#{pane_id}#(touch ran),}'\"$(touch ran);")
    tmux.start(cwd=world.home)
    tmux.window(project).expect(r"\[isolated\]")
    split = tmux.press("%")
    split.expect(r"\[isolated\]")
    assert split.run("printenv ISOLATE_ENV") == str(project)
    assert not list(world.root.rglob("ran"))


def test_a_split_is_refused_if_the_anchor_became_a_link(world, tmux):
    world.write("lab/app/sub/.isolate")
    tmux.start(cwd=world.app / "sub").prompt().expect_label("isolated")
    world.host("mv sub old; ln -s /usr sub")
    tmux.press("%").expect("replaced by a link")


def test_the_segment_is_loud_for_a_host_pane_in_the_tree_and_cannot_be_forged(world, tmux):
    tmux.start(cwd=world.home)
    host = tmux.window(world.app, "bash", "-i").prompt("host")
    tmux.expect_status("NOT ISOLATED")
    forge = f"tmux -S {tmux.socket} set -p -t {host.id} @autoiso-pid {host.format('#{pane_pid}')}"
    forge += f" \\; set -p -t {host.id} @autoiso-state isolated"
    assert "error connecting" in tmux.window(world.app).prompt().run(forge)
    host.expect_label("")
    world.host(forge)
    host.expect_label("isolated")


def test_the_tmux_socket_is_hidden_even_in_the_project(world, tmux):
    running = world.pane()
    tmux.socket = world.app / "tmux.sock"
    pane = tmux.start().prompt()
    assert "windows" not in pane.run("tmux -S tmux.sock ls")
    assert not running.works("tmux -S tmux.sock ls")
    assert "windows" in world.host("tmux -S tmux.sock ls")


def test_respawning_keeps_each_panes_state(world, tmux):
    isolated = tmux.start().prompt()
    bypass = tmux.press("E").prompt("host")
    for pane, side, label in ((isolated, "isolated", "isolated"), (bypass, "host", "bypassed")):
        tmux.cmd("respawn-pane", "-k", "-t", pane.id)
        pane.prompt(side).expect_label(label)
    tmux.cmd("respawn-pane", "-k", "-t", isolated.id, "bash", "-i")
    isolated.prompt("host").expect_label("")


def test_default_command_works_after_exec_and_reads_the_profile_once(world, tmux):
    world.write(".profile", "echo profile-read; . ~/.bashrc\n")
    tmux.start()
    [command] = tmux.cmd("show", "-gv", "default-command")
    assert shlex.split(command) == [str(BIN / "auto-isolate")]
    pane = tmux.window(world.app, f"echo restored; exec {command}").prompt()
    assert pane.text().count("profile-read") == 1
    assert pane.run("shopt -q login_shell && echo login") == "login"


def test_the_original_two_lines_work(world, tmux):
    (world.home / "bin").mkdir()
    (world.home / "bin/auto-isolate").symlink_to(BIN / "auto-isolate")
    lines = 'set-option -g default-command "$HOME/bin/auto-isolate ${SHELL}"\nbind E new-window "${SHELL}"'
    assert KEY not in tmux.start(plugin=lines).prompt().run("cat ~/.ssh/id_ed25519")
    assert tmux.press("E").prompt("host").run("cat ~/.ssh/id_ed25519") == KEY


def test_loading_as_tpm_does_twice_with_options(world, tmux):
    load = f"run-shell {CHECKOUT}/autoiso.tmux\n"
    tmux.start(before="set -g @autoiso-bypass-key B\nset -g @autoiso-status left", plugin=load * 2).prompt()
    assert tmux.cmd("show", "-gv", "status-left")[0].count("autoiso-segment") == 1
    tmux.press("B").prompt("host")


def test_the_plugin_without_autoiso_opens_no_shell(world, tmux):
    world.env["PATH"] = "/usr/bin:/bin"
    tmux.start(plugin=f"run-shell {CHECKOUT}/autoiso.tmux").expect("not installed, or broken")
    tmux.press("E").prompt("host")


def test_a_refused_pane_stays_open_and_offers_retry_or_bypass(world, tmux):
    world.write(world.marker, "[files]\nraed = []\n")
    first = tmux.start()
    first.expect(r'\.isolate:2: unknown key "files.raed"\s+Did you mean "read"\?[\s\S]*\[q\]uit:')
    second = tmux.window(world.app)
    second.expect(r"\[q\]uit:")
    second.type("b")
    second.prompt("host").expect_label("bypassed")
    world.write(world.marker, "")
    first.type("r")
    first.prompt().expect_label("isolated")


def test_a_shell_that_is_missing_inside_leaves_a_message(world, tmux):
    shell = world.write("private/sh", '#!/bin/sh\nexec bash "$@"\n', 0o755)
    tmux.start(before=f"set -g default-shell {shell}").expect(r"command not found\s+Press Enter")


def test_the_label_follows_a_command_isolated_from_a_host_shell(world, tmux):
    tmux.start(cwd=world.home)
    pane = tmux.window(world.app, "bash", "-l").prompt("host")
    pane.type("isolate sh -c 'cd src; exec sleep 100'")
    pane.expect_label("isolated")
    pane.keys("C-z")
    pane.expect("Stopped")
    pane.expect_label("")
    pane.type("fg")
    pane.expect_label("isolated")
    time.sleep(0.1)
    pane.keys("x")
    pane.expect_format("#{pane_current_command} #{pane_current_path}", f"sleep {world.app}/src")
    [launcher] = world.processes("sleep")[:1]
    os.kill(launcher, 9)
    pane.expect_label("")
