"""The host moves a folder that a running sandbox uses. The sandbox goes on, as guarded as before."""

import os
import signal

import pytest
from world import install_changed, is_alive, wait_for

NESTED = "git init -q n; git -C n commit -q --allow-empty -m n; git -C n config core.fsmonitor 'touch ~/ran; false'"
# Each has what is granted besides the project, what is moved where to, and where the project is afterwards.
MOVES = {
    "renamed": ("", "lab/app", "lab/new", "lab/new"),
    "its parent": ("", "lab", "lab2", "lab2/app"),
    "out of the marked tree": ("", "lab/app", "away", "away"),
    "within a readable folder": ('read = ["~/lab"]', "lab/app", "lab/new", "lab/new"),
}


def cut_out_following(world):
    install_changed(world, "guard/guard.py", "move := self.folders.new_move()", "move := None")


def move(world, source, destination, is_followed=True):
    """It returns once the guard has noticed."""
    (world.home / source).rename(world.home / destination)
    if is_followed:
        records = list(world.runtime.glob("autoiso/sandboxes/*/info.json"))
        wait_for(lambda: any(str(world.home / destination) in record.read_text() for record in records))
    return world.home / destination


def test_a_guard_that_misses_a_move_stages_no_repository_which_the_host_would_run(world):
    cut_out_following(world)
    pane = world.pane()
    new = move(world, "lab/app", "lab/new", is_followed=False)
    assert not pane.works(f"{NESTED}; git add n")
    world.host("git add n; git status", cwd=new)
    assert (world.home / "ran").exists()


@pytest.mark.parametrize("kind", MOVES)
def test_a_moved_project_is_still_guarded(world, kind):
    granted, source, destination, project = MOVES[kind]
    world.approve(f'[files]\ndeny = ["*.key", "app/.env", "app/conf/*.ini"]\n{granted}')
    world.write("lab/app/.env", "dummy-first")
    pane = world.pane()
    move(world, source, destination)
    new = world.home / project
    world.host("echo dummy > saved; mv saved .env; mkdir conf; echo dummy | tee a.key conf/a.ini plain", cwd=new)
    wait_for(lambda: pane.status("cat .env a.key conf/a.ini plain 2>/dev/null") == (1, "dummy"))
    pane.run(f"echo planted > .envrc; {NESTED}; git add n; git commit -qm nested; git -C n config core.fsmonitor")
    world.host("git status", cwd=new)
    assert not (world.home / "ran").exists()
    assert {item["path"] for item in world.json("review", cwd=new)} == {f"{new}/.envrc", f"{new}/n/.git/config"}


@pytest.mark.parametrize("is_followed", [True, False])
def test_a_denied_file_that_is_saved_in_a_moved_grant_stays_hidden(world, is_followed):
    world.write("data/.env", "dummy-first")
    if not is_followed:
        cut_out_following(world)
    world.approve('[files]\nwrite = ["~/data"]\ndeny = [".env"]')
    pane = world.pane()
    new = move(world, "data", "moved", is_followed)
    world.host("echo dummy-second > saved; mv saved .env", cwd=new)
    world.autoiso("review")  # The guard answers only after it has read the events.
    assert pane.works("cat ~/data/.env") != is_followed


def test_a_folder_that_takes_the_former_name_is_out_of_reach(world):
    pane = world.pane()
    new = move(world, "lab/app", "lab/new")
    world.write("lab/app/theirs", "dummy-first")
    world.repository(world.app)
    other = world.pane()
    other.run("echo dummy-second > theirs")
    assert "dummy-second" in other.run("autoiso diff")
    assert "has been moved" in pane.status("autoiso diff")[1] and not pane.works("cat theirs")
    world.autoiso("stop", "--yes", cwd=new)
    assert pane.process.wait(10) == 129 and other.works("true")


def test_what_a_moved_pane_asks_for_goes_to_its_own_project(world):
    data = world.write("data/file").parent
    pane = world.pane()
    new = move(world, "lab/app", "lab/new")
    world.repository(world.app)
    wait_for(lambda: str(new) in pane.run("autoiso status --json"))
    for command, choice in (("outside -- touch ran", "once"), (f"allow {data}", "always")):
        pane.run(f"autoiso {command} >said 2>&1 &")
        world.answer(choice)
        pane.run("wait")
    assert "Run `autoiso restart`" in (new / "said").read_text()
    assert (new / "ran").exists() and not (world.app / "ran").exists()
    assert world.works(f"cat {data}/file", cwd=new) and not world.works(f"cat {data}/file")


def test_the_log_follows_and_a_sandbox_that_loses_its_guard_after_a_move_ends(world):
    pane = world.pane()
    new = move(world, "lab/app", "lab/new")
    pane.run("git init -q n; git -C n config core.fsmonitor planted")
    [sandbox] = world.sandboxes()
    os.kill(*world.processes("autoiso-guard"), signal.SIGKILL)
    wait_for(lambda: not is_alive(sandbox))
    world.settle()
    assert "planted" not in (new / "n/.git/config").read_text() and "autoiso-guard" in world.autoiso("log", cwd=new)


@pytest.mark.parametrize("is_name_taken", [True, False])
def test_a_sandbox_ends_if_its_project_moved_while_it_had_no_guard(world, is_name_taken):
    world.pane()
    [sandbox], [keeper], [guard] = (
        world.sandboxes(),
        world.processes("autoiso-keeper"),
        world.processes("autoiso-guard"),
    )
    os.kill(keeper, signal.SIGSTOP)
    os.kill(guard, signal.SIGKILL)
    wait_for(lambda: not is_alive(guard))
    move(world, "lab/app", "lab/new", is_followed=False)
    if is_name_taken:
        world.app.mkdir()
    os.kill(keeper, signal.SIGCONT)
    wait_for(lambda: not is_alive(sandbox))


def test_a_project_that_leaves_a_granted_folder_is_paused_until_it_is_back(world):
    world.approve('[files]\nread = ["~/lab"]\ndeny = [".env"]')
    pane = world.pane()
    away = move(world, "lab/app", "away", is_followed=False)
    (away / ".env").write_text("dummy")

    def resume(other_than):
        asked = wait_for(lambda: [each for each in world.json("requests", cwd=away.parent) if each != other_than])[0]
        world.autoiso("requests", "--answer", asked["id"], "resume", cwd=away.parent)
        return asked

    first = resume(None)
    assert "has left ~/lab" in first["subject"]
    wait_for(lambda: world.json("requests", cwd=away.parent))
    away.rename(world.app)
    resume(first)
    assert pane.works("true") and not pane.works("cat .env")


@pytest.mark.parametrize("is_open", [True, False], ids=["open pane", "no pane"])
@pytest.mark.parametrize("edit", ["git rm -q .isolate", ": > .isolate"])
def test_a_restriction_that_a_sandbox_took_out_stays_in_force_after_a_move(world, edit, is_open):
    world.write("own/.env", "dummy")
    world.write("own/.isolate", '[files]\ndeny = [".env"]')
    world.repository(world.home / "own")
    pane = world.pane(cwd=world.home / "own")
    pane.run(edit)
    if not is_open:
        pane.close()
    new = move(world, "own", "new", is_followed=is_open)
    assert not world.works("cat .env", cwd=new)
    world.autoiso("forget", "--yes", cwd=new)
    assert world.works("cat .env", cwd=new)


def test_a_denied_file_under_a_new_name_stays_hidden_after_a_move(world):
    world.approve('[files]\ndeny = [".env"]')
    secret, pane = world.write("lab/app/.env", "dummy"), world.pane()
    secret.rename(world.app / "env.bak")
    pane.close()
    new = move(world, "lab/app", "lab/new", is_followed=False)
    world.inside("true", cwd=world.lab / "other")
    world.blocked("cat env.bak", cwd=new)


def test_git_works_in_a_worktree_that_the_host_moves(world):
    world.host("git worktree add -q ../tree")
    pane = world.pane(cwd=world.lab / "tree")
    world.host("git worktree move ../tree ../moved")
    wait_for(lambda: pane.works("touch a; git add a && git commit -qm moved"))
    pane.run("git worktree prune")
    assert world.host("git log -1 --format=%s", cwd=world.lab / "moved") == "moved"


def test_the_private_home_follows_when_a_worktree_is_entered_first(world):
    world.host("git worktree add -q ../tree")
    world.inside("echo kept > ~/note")
    lab = move(world, "lab", "lab2", is_followed=False)
    world.host("git worktree repair ../tree", cwd=lab / "app")
    assert world.inside("cat ~/note", cwd=lab / "tree") == "kept"


def test_a_pane_of_a_renamed_project_splits_and_restarts_under_the_new_name(world, tmux):
    pane = tmux.start(cwd=world.app / "src").prompt()
    new = move(world, "lab/app", "lab/new")
    tmux.expect_status("isolated: stale new")
    assert tmux.opened_by(lambda: pane.type("tmux new-window -d")).prompt().run("ls") == "main.c"
    assert tmux.press("%").prompt().run("echo $ISOLATE_ENV") == str(new)
    pane.type("clear; autoiso restart --pane")
    pane.expect("isolated in ~/lab/new")
    assert pane.prompt().run("pwd") == f"{new}/src"
