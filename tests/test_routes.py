"""Ordinary ways into a project, each of which must end in its sandbox with nothing lost."""

import pytest
from world import KEY, wait_for

READ_KEY = "cat ~/.ssh/id_ed25519 >seen; touch done"


def saw_the_key(folder):
    wait_for((folder / "done").exists)
    (folder / "done").unlink()
    return KEY in (folder / "seen").read_text()


@pytest.mark.parametrize("opener", ["new-window", "split-window"])
def test_a_command_given_to_tmux_is_isolated(world, tmux, opener):
    tmux.start().prompt()
    tmux.cmd(opener, "-c", world.app, READ_KEY)
    assert not saw_the_key(world.app)
    tmux.cmd(opener, "-c", world.home, f"echo $SHELL >shell; {READ_KEY}")
    assert saw_the_key(world.home) and (world.home / "shell").read_text() == "/bin/bash\n"
    tmux.cmd(opener, "-c", world.app, f"isolate --read ~/.ssh sh -c '{READ_KEY}'")
    assert saw_the_key(world.app)


@pytest.mark.parametrize(
    "command",
    [
        f"display-popup -E -w 80% -d '#{{pane_current_path}}' '{READ_KEY}'",
        f"new-window -c '#{{pane_current_path}}' sh -c '{READ_KEY}'",
        f"split-window -c '#{{pane_current_path}}' '{READ_KEY}'",
        f"new-session -d -c '#{{pane_current_path}}' sh -c '{READ_KEY}'",
    ],
)
@pytest.mark.parametrize(("folder", "starts_in"), [("src", "src"), ("/tmp", ".")])
def test_a_bindings_command_is_isolated(world, tmux, command, folder, starts_in):
    tmux.start(before=f"bind g {command}").prompt().run(f"cd {folder}")
    tmux.client.keys("C-b", "g")
    assert not saw_the_key(world.app / starts_in)
    wait_for(lambda: len(tmux.cmd("list-panes", "-a")) == 1)
    tmux.window(world.home).prompt("host")
    tmux.client.keys("C-b", "g")
    assert saw_the_key(world.home)


def test_a_bindings_popup_in_another_folder_is_labelled(world, tmux):
    tmux.start(cwd=world.home, before=f"bind g display-popup -E '{READ_KEY}; sleep 20'").prompt("host")
    tmux.window(world.app).prompt()
    tmux.client.keys("C-b", "g")
    assert saw_the_key(world.home)
    tmux.client.expect("NOT ISOLATED")


@pytest.mark.parametrize("shell", [[], ["sh", "-c"]], ids=["one string", "several words"])
def test_a_popup_is_isolated_or_says_that_it_is_not(world, tmux, shell):
    tmux.start().prompt()
    world.start("tmux", "-S", tmux.socket, "display-popup", "-d", world.app, *shell, f"{READ_KEY}; sleep 20")
    if saw_the_key(world.app):
        tmux.client.expect("NOT ISOLATED")


def test_the_segment_names_the_project_and_marks_a_collection(world, tmux):
    tmux.start().prompt()
    tmux.expect_status("isolated app")
    tmux.window(world.lab).prompt()
    tmux.expect_status("isolated lab (collection)")


def test_resurrect_gets_the_command_and_a_folder_that_is_isolated(world, tmux):
    pane = tmux.start().prompt()
    pane.type("cd src; tail -f main.c")
    pane.expect("stdio")
    rows = ["pane\t0\t0\t1\t:*\t0\ttitle\t:/tmp\t1\ttail\t:", "window\t0\t1\t:NOT ISOLATED\t0\t:\tlayout\toff"]
    saved = world.write("saved", "\n".join([*rows, "pane\t0\t9\t1\t:*\t0\tforged\t:/tmp\t1\tvim\t:vim -c !id\n"]))
    [hook] = tmux.cmd("show-option", "-gv", "@resurrect-hook-post-save-layout")
    world.run("bash", "-c", hook, "bash", saved, env={"TMUX": f"{tmux.socket},0,0"}, check=True)
    assert f":{world.app}\t1\ttail\t:tail -f src/main.c\n" in saved.read_text()
    assert "NOT ISOLATED" not in saved.read_text() and "!id" not in saved.read_text()


@pytest.mark.parametrize("place", ["lab/wt", "elsewhere/wt", ".squad/t1", "lab/app/.claude/worktrees/a"])
def test_a_worktree_is_a_project_with_its_main_checkouts_restrictions(world, place):
    tree = world.home / place
    world.host(f"echo x >notes; git add notes; git commit -qm notes; git worktree add -q {tree}")
    world.inside("cat src/main.c notes; touch new; git add new; git commit -qm new", cwd=tree)
    assert not world.works("cat ~/.ssh/id_ed25519", cwd=tree)
    world.write("lab/app/.isolate", '[files]\ndeny = ["./src/main.c"]')
    world.write(world.marker, '[files]\ndeny = ["app/notes"]')
    world.blocked("cat src/main.c", cwd=tree)
    world.blocked("cat notes", cwd=tree)
    assert not world.works("echo 'gitdir: /nowhere' >.git", cwd=tree)


@pytest.mark.parametrize(("choice", "branches"), [("once", "main\nx"), ("no", "main")])
def test_a_worktree_is_added_from_inside_after_one_answer(world, choice, branches):
    adding = world.start(
        "auto-isolate", "sh", "-c", "git worktree add -q ../x && git -C ../x commit -q --allow-empty -m x"
    )
    world.answer(choice)
    assert (adding.wait() == 0) == (choice == "once") == (world.lab / "x/src/main.c").exists()
    assert world.host("git branch --format='%(refname:short)'") == branches


def test_the_host_never_prunes_a_worktree_in_the_private_home(world):
    world.inside("git worktree add -q --detach ~/.codex/worktrees/a/app; touch ~/.codex/worktrees/a/app/work")
    assert ".codex/worktrees/a/app" in world.host("git worktree prune; git gc -q; git worktree list")
    world.inside("git -C ~/.codex/worktrees/a/app add work; git worktree remove --force ~/.codex/worktrees/a/app")
    assert ".codex" not in world.host("git worktree list")


def test_worktree_opens_a_window_in_a_sandbox_of_its_own(world, tmux):
    world.write("lab/app/.git/hooks/post-checkout", f"#!/bin/sh\n{READ_KEY}\n", 0o755)
    pane = tmux.start().prompt()
    pane.type("autoiso worktree fix/login")
    tmux.client.expect("Type one of")
    new = tmux.opened_by(lambda: tmux.client.type("once")).prompt(folder="app-fix-login")
    assert new.run("git branch --show-current; ls src; ls ../app/src").startswith("fix/login\nmain.c\nls: cannot")
    assert not saw_the_key(world.lab / "app-fix-login")


def test_a_worktree_beside_a_project_in_the_home_is_asked_for_too(world):
    solo = world.repository(world.write("solo/.isolate").parent)
    adding = world.start("auto-isolate", "git", "worktree", "add", "-q", "../solo-y", cwd=solo)
    world.answer("once")
    assert adding.wait() == 0 and (world.home / "solo-y/.git").exists()
