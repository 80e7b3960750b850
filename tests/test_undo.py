"""Checkpoints: whatever a sandbox does to its project can be seen and taken back."""

import os
import random
import signal
import time

import pytest
from world import wait_for

GIT_STATE = "git for-each-ref; git stash list; git status --porcelain -b; git fsck --no-dangling 2>&1"
NAMES = ["a", "b c", "-rf", "é", "\udcff", "new\nline", ".gitignore", ".gitattributes", "*", ".env", "HEAD"]
CONTENTS = [b"", b"a\r\nb\r\n", b"*\n", b"* text eol=crlf filter=x ident\n", b"$Id$\0\xff", b"a/\nb*\n!\n[\n"]


def survey(top):
    found = {}
    for folder, folders, names in os.walk(top):
        for path in (f"{folder}/{name}" for name in folders + names):
            is_file = os.path.isfile(path) and not os.path.islink(path)
            with open(path if is_file else os.devnull, "rb") as file:
                found[path] = (os.lstat(path).st_mode, os.readlink(path) if os.path.islink(path) else file.read())
    return found


def grow(chance, top, outside, steps):
    """It makes the same random changes that a sandbox could."""
    for _ in range(steps):
        folders = [folder for folder, _, _ in os.walk(top)]
        path = f"{chance.choice(sorted(folders))}/{chance.choice(NAMES)}"
        if os.path.lexists(path):
            os.rename(path, f"{outside}/{chance.random()}")
        match chance.randrange(5):
            case 0 | 1:
                with open(path, "wb") as file:
                    file.write(chance.choice(CONTENTS))
                os.chmod(path, chance.choice([0o600, 0o644, 0o755, 0o400]))
            case 2:
                os.mkdir(path, chance.choice([0o700, 0o755]))
            case 3:
                os.symlink(chance.choice([f"{outside}/target", "a", ".."]), path)


@pytest.mark.parametrize("seed", range(4))
def test_random_destruction_is_undone_byte_for_byte(world, seed):
    chance, plain, outside = random.Random(seed), world.lab / "plain", world.home / "outside"
    world.write("outside/target/file", "untouched")
    for name in ("a/a", "b c/é", "*"):
        (plain / name).mkdir(parents=True)
    world.autoiso("checkpoint", "empty", cwd=plain)
    grow(chance, plain, outside, 60)
    # A folder that is ignored from its first day is in no checkpoint, so the ignore files come last.
    ignore_files = {
        path: path.rename(path.with_name("later"))
        for path in sorted(plain.rglob(".gitignore"), reverse=True)
        if path.is_file()
    }
    world.inside("true", cwd=plain)
    for path in filter(lambda path: path.with_name("later").exists(), ignore_files):
        path.with_name("later").rename(path)
    before = survey(plain)
    world.autoiso("checkpoint", "good", cwd=plain)
    grow(chance, plain, outside, 60)
    assert survey(plain) != before
    world.autoiso("undo", "good", "--yes", cwd=plain)
    after = survey(plain)
    assert {path: after.get(path) for path in before} == before
    assert all(
        os.path.isdir(path) or any(map(os.path.isdir, set(after) - set(before))) for path in set(after) - set(before)
    )
    assert os.listdir(outside / "target") == ["file"]


@pytest.mark.parametrize(
    "wreck",
    [
        "rm -rf ./* .env .git/*",
        "git reset -q --hard HEAD~; git clean -ffdxq; git stash clear; git branch -D side; "
        "git reflog expire --expire=now --all; git gc -q --prune=now",
    ],
)
def test_a_wrecked_repository_comes_back_and_works_inside_again(world, wreck):
    world.host("""echo .env > .gitignore; git add .; git commit -qm two; git branch side
        echo s >> src/main.c; git stash -q
        echo staged > a; git add a; echo KEY=1 > .env; chmod 600 .env
        git init -q nested; git -C nested commit -q --allow-empty -m n""")
    state = f"{GIT_STATE}; git -C nested log; cat .env a; stat -c %a .env"
    before, pane = world.host(state), world.pane()
    assert "`autoiso undo --run` takes that back" in world.attempt(f"{wreck} || true").stderr
    assert world.run("bash", "-c", state).stdout.strip() != before
    world.autoiso("undo", "--run", "--yes")
    assert world.host(state) == before
    wait_for(lambda: pane.status(state)[1] == before)
    assert pane.works("git commit -qm again") and world.json("review") == []


def test_diff_shows_branches_and_what_the_host_runs_first_and_undo_takes_paths(world):
    world.inside("echo new > .envrc; echo '\033[2J' >> src/main.c; touch a; git switch -qc topic; git status")
    world.host("git status")
    found = world.json("diff")
    assert [ref["name"] for ref in found["refs"]] == ["HEAD", "refs/heads/topic"]
    assert [file["path"] for file in found["files"]] == [".envrc", "a", "src/main.c"]
    assert "+\\x1b[2J" in world.autoiso("diff") and "+new" not in world.autoiso("diff", "--stat")
    assert world.run("autoiso", "undo").returncode and (world.app / "a").exists()
    world.autoiso("undo", "--yes", "--", "main.c", cwd=world.app / "src")
    assert world.host("git status --porcelain -b").split() == ["##", "topic", "??", ".envrc", "??", "a"]


def test_a_quiet_project_gets_a_checkpoint_and_a_run_is_one_step(world):
    pane = world.pane()
    pane.run("echo one > file")
    wait_for(lambda: [row["added"] for row in world.json("checkpoints")] == [1, 0])
    pane.run("echo two > file")
    world.autoiso("undo", "--yes")
    assert pane.run("cat file") == "one" and world.json("checkpoints")[2]["command"] == "bash"
    world.autoiso("undo", "--run", "--yes")
    assert not pane.works("cat file")


def test_ignored_folders_stay_out_but_an_ignore_rule_loses_no_earlier_work(world):
    for name in ("notes/idea", "build/out", "node_modules/x/y", "vendor/tracked"):
        world.write(f"lab/app/{name}", "first")
    world.host("printf 'build\\nvendor\\n' > .gitignore; git add -f vendor")
    world.inside("echo '*' > .gitignore")
    world.write("lab/app/notes/idea", "second")
    world.inside("rm -r notes build vendor; echo later > node_modules/x/y")
    world.autoiso("undo", "--yes")
    assert world.host("cat notes/idea vendor/tracked node_modules/x/y; test ! -e build") == "secondfirstlater"


def test_what_no_checkpoint_holds_is_named_and_never_overwritten(world):
    world.write("lab/app/data", "small")
    world.inside("truncate -s 300M data; chmod 0 src")
    assert "data" in str(world.json("status")["checkpoints"]["left_out"])
    assert "No checkpoint holds ~/lab/app/data" in world.autoiso("undo", "--yes")
    assert world.host("cat data; ls src") == "smallmain.c"
    assert [file.stat().st_size for file in world.state.glob("projects/*/set-aside/*/data")] == [300 << 20]


def test_an_undo_in_a_worktree_leaves_the_other_checkouts_work(world):
    world.host("git worktree add -q ../tree")
    tree = world.lab / "tree"
    world.inside("git commit -q --allow-empty -m unwanted; rm -rf ./* .git || true", cwd=tree)
    world.host("git commit -q --allow-empty -m wanted")
    world.autoiso("undo", "--run", "--yes", cwd=tree)
    assert world.host("git log -1 --format=%s; git status -s", cwd=tree) == "first"
    assert world.host("git log -1 --format=%s") == "wanted"
    world.inside("true")
    assert len(list(world.state.glob("checkpoints/*"))) == 1


def test_an_undo_does_not_bring_back_what_was_planted(world):
    pane = world.pane()
    pane.run("git init -q a/b/c/n; git -C a/b/c/n config core.fsmonitor planted")
    world.autoiso("checkpoint", "planted")
    assert "planted" in (world.app / "a/b/c/n/.git/config").read_text()
    pane.run("rm -rf a")
    pane.close()
    world.autoiso("undo", "planted", "--yes")
    assert "planted" not in (world.app / "a/b/c/n/.git/config").read_text() and len(world.json("review")) == 1


def test_inside_there_is_no_denied_file_nothing_earlier_and_no_undo_unasked(world):
    world.write("lab/app/gone", "dummy-earlier")
    world.autoiso("checkpoint", "early")
    world.host("rm gone; echo dummy-old > .env")
    world.write(world.marker, '[files]\ndeny = [".env"]')
    pane = world.pane()
    world.host("echo dummy-new >> .env")
    pane.run("echo mine > file")
    assert (
        "+mine" in (shown := pane.run("autoiso diff")) and "dummy" not in shown and "dummy-new" in world.autoiso("diff")
    )
    assert not pane.works("autoiso diff early") and "dummy-earlier" in world.autoiso("diff", "early")
    assert not pane.works(f"ls {world.state}/checkpoints") and not pane.works("autoiso undo --yes")
    assert "undo" in world.request()["subject"] and (world.app / "file").exists()


@pytest.mark.parametrize("moved", ["lab/app", "lab"])
def test_checkpoints_follow_a_project_that_moves_under_an_open_pane(world, moved):
    pane = world.pane()
    pane.run("echo one > one")
    world.await_checkpoints(2)
    (world.home / moved).rename(world.home / f"{moved}2")
    new = world.home / f"{moved}2" / world.app.relative_to(world.home / moved)
    assert "none yet" not in world.autoiso("status", cwd=new)
    pane.run("echo idea > idea")
    world.await_checkpoints(3, cwd=new)
    pane.run("rm idea")
    world.autoiso("undo", "--yes", cwd=new)
    assert pane.run("cat one idea").split() == ["one", "idea"]
    assert max(row["removed"] for row in world.json("checkpoints", cwd=new)) == 1
    world.autoiso("stop", "--yes", cwd=new)
    assert pane.process.wait(10) == 129


def test_a_moved_project_stays_out_of_the_history_of_a_folder_that_takes_its_name(world):
    pane = world.pane()
    aside = world.app.rename(world.lab / "aside")
    world.repository(world.app)
    pane.run("echo idea > idea")
    pane.close()
    (aside / "idea").unlink()
    world.autoiso("undo", "--yes", cwd=aside)
    assert (aside / "idea").exists()
    world.inside("true")
    assert "idea" not in world.autoiso("diff", "--stat", "1")


def test_no_checkpoint_is_taken_of_a_deleted_project(world):
    pane = world.pane()
    pane.run("true")
    world.run("rm", "-rf", world.app, cwd=world.home, check=True)
    pane.close()
    world.app.mkdir()
    assert [row["removed"] for row in world.json("checkpoints")] == [0]
    world.autoiso("undo", "--yes")
    assert world.host("git log -1 --format=%s") == "first"


def test_an_undo_in_a_worktree_keeps_a_repository_that_was_elsewhere_at_the_time(world):
    world.host("git worktree add -q ../tree")
    tree = world.lab / "tree"
    pane = world.pane(cwd=tree)
    away = world.app.rename(world.lab / "away")
    pane.run("echo one > file")
    pane.close()
    away.rename(world.app)
    (tree / "file").write_text("two")
    world.autoiso("undo", "--yes", cwd=tree)
    assert world.host("cat file; git log -1 --format=%s", cwd=tree).split() == ["one", "first"]


@pytest.mark.parametrize(
    ("script", "is_loss"),
    [
        ("git commit -q --amend -m better", False),
        ("git rebase -q side", False),
        ("git reset -q --soft HEAD~2; git commit -qm squashed", False),
        ("git branch -m main trunk", False),
        ("git merge -q --no-edit side; git branch -qd side", False),
        ("mv many more", False),
        ("rm -r many", True),
        ("git branch -qD side", True),
        ("git reset -q HEAD~", True),
        ("git reset -q --hard HEAD~; git commit -q --allow-empty -m another", True),
    ],
)
def test_work_that_is_rearranged_is_no_loss(world, script, is_loss):
    world.host("""git switch -qc side; git commit -q --allow-empty -m side; git switch -q main
        for n in 1 2; do touch $n; git add $n; git commit -qm $n --date=2020-01-0${n}T12:00; done
        mkdir many; seq 12 | split -l1 - many/""")
    result = world.attempt(script)
    assert result.returncode == 0 and ("takes that back" in result.stderr) == is_loss


def test_a_commit_in_a_shallow_clone_is_no_loss(world):
    world.host(f"git commit -q --allow-empty -m two; git clone -q --depth 1 file://{world.app} ../shallow")
    assert world.attempt("git commit -q --allow-empty -m three", cwd=world.lab / "shallow").stderr == ""


def test_the_end_of_a_shell_offers_to_undo_only_its_last_loss(world, terminal):
    world.host("git commit -q --allow-empty -m two")
    shell = terminal("auto-isolate", "bash")
    world.await_checkpoints(1)
    shell.type("echo work > file")
    world.await_checkpoints(2)
    shell.type("git reset -q HEAD~; exit")
    shell.expect("`autoiso undo 2` takes that back")


def test_the_sandbox_is_held_still_during_an_undo(world):
    for number in range(3000):
        world.write(f"lab/app/many/{number}", "x")
    pane = world.pane()
    pane.run("rm -r many; (until [ -e many ]; do :; done; ls many | wc -l > /tmp/seen) &")
    world.autoiso("undo", "--run", "--yes")
    assert pane.run("wait; cat /tmp/seen") == "3000"


def test_sigkill_at_any_step_loses_nothing(world):
    for number in range(1500):
        world.write(f"lab/app/many/{number % 30}/{number}", str(number))
    good = survey(world.app / "many")
    world.autoiso("checkpoint", "good")
    world.host("rm -r many/1*; for file in many/2/*; do echo later >> $file; done")
    later = survey(world.app / "many")
    world.autoiso("checkpoint", "later")
    started = time.monotonic()
    world.autoiso("undo", "good", "--yes")
    length = time.monotonic() - started
    for step in range(8):
        command = world.start("autoiso", "undo", ("later", "good")[step % 2], "--yes")
        time.sleep(length * (0.5 + step / 14))
        command.kill()
        command.wait()
        world.autoiso("undo", ("later", "good")[step % 2], "--yes")
        assert survey(world.app / "many") == (later, good)[step % 2]
    pane = world.pane()
    os.kill(*world.processes("autoiso-record"), signal.SIGKILL)
    wait_for(lambda: "autoiso-record" in world.autoiso("log"))
    world.inside("rm -r many")
    world.autoiso("undo", "--yes")
    assert survey(world.app / "many") == good and pane.works("true")


def test_churn_cannot_push_out_the_state_before_a_command(world):
    world.write(".config/autoiso/config.toml", '[checkpoints]\nsize = "8MB"')
    world.write("lab/app/precious", os.urandom(1 << 20))
    before, pane = survey(world.app / "src"), world.pane()
    for _ in range(6):
        pane.run("rm -rf src precious; head -c 2M /dev/urandom > churn; autoiso diff --stat >/dev/null")
    pane.run("head -c 20M /dev/urandom > large")
    assert "want of room" in pane.close()
    assert world.json("homes")[0]["checkpoint_bytes"] < 25e6
    world.autoiso("undo", "--run", "--yes")
    assert survey(world.app / "src") == before and (world.app / "precious").stat().st_size == 1 << 20


def test_only_the_persons_config_turns_checkpoints_off(world):
    world.write(world.marker, '[checkpoints]\noff = ["~/lab"]')
    assert "unknown key" in world.refused()
    world.write(world.marker)
    world.write(".config/autoiso/config.toml", '[checkpoints]\noff = ["~/lab/app"]\nage = "soon"')
    assert 'config.toml:3: checkpoints.age cannot be "soon"' in world.refused()
    world.write(".config/autoiso/config.toml", '[checkpoints]\noff = ["~/lab/app"]')
    for project in (world.app, world.lab / "other"):
        world.inside("true", cwd=project)
    assert [bool(row["checkpoint_bytes"]) for row in world.json("homes")] == [False, True]
    world.settle()
    world.autoiso("homes", "--remove-checkpoints", "../other", "--yes")
    assert not list(world.state.glob("checkpoints/*"))


def test_a_store_that_cannot_be_written_stops_no_command_and_says_so(world):
    world.inside("true")
    world.settle()
    world.write("lab/app/large", os.urandom(3 << 20))
    limited = world.run("bash", "-c", "ulimit -f 1000; auto-isolate echo ran")
    assert limited.stdout == "ran\n" and "no checkpoint was taken" in limited.stderr
    assert len(world.json("checkpoints")) == 1


def test_the_log_has_each_run(world):
    world.run("auto-isolate", "sh", "-c", "touch new; rm src/main.c; exit 3", "--token=dummy0token")
    [run] = world.json("log")
    assert (run["status"], run["added"], run["removed"]) == (3, 1, 1) and run["start"] <= run["end"]
    assert "sh -c touch new" in (shown := world.autoiso("log")) and "exit 3" in shown and "dummy0token" not in shown


def test_the_tmux_menu_undoes(world, tmux):
    pane = tmux.start().prompt()
    world.await_checkpoints(1)
    pane.run("rm -r src")
    tmux.client.keys("C-b", "A")
    tmux.client.expect("Undo")
    tmux.client.keys("u")
    tmux.client.expect(r"restore +src/main.c[\s\S]*Undo\?")
    tmux.client.type("y")
    tmux.client.expect("Undone")
    assert (world.app / "src/main.c").exists()


def test_undo_marks_what_changed_after_the_run(world):
    world.inside("touch by-run")
    world.write("lab/app/earlier")
    world.inside("true")
    world.write("lab/app/later")
    shown = world.autoiso("undo", "1", "--yes")
    assert [line.split()[1] for line in shown.splitlines() if "no pane was open" in line] == ["earlier", "later"]
    assert "by-run" in shown
