"""git works inside, and the host's git runs nothing that was planted."""

import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import pytest
from test_masks import FROM_EMPTY_NAMESPACE
from world import PROGRAMS, wait_for

HOST_WORK = "git status; git commit --allow-empty -m host; git push origin HEAD:refs/heads/pushed"


@pytest.fixture
def world(world):
    world.host("git init -q --bare ~/origin.git; git remote add origin ~/origin.git")
    world.write("lab/app/canary", f"#!/bin/sh\ntouch {world.root}/canary-ran\nexit 1\n", 0o755)
    world.write("lab/app/rename.py", FROM_EMPTY_NAMESPACE)
    world.env["CANARY"] = str(world.app / "canary")
    world.write(".config/autoiso/config.toml", '[env]\npass = ["CANARY"]')
    return world


def host_runs_canary(world, cwd=None):
    world.run("bash", "-c", HOST_WORK, cwd=cwd)
    return (world.root / "canary-ran").exists()


NESTED = "git init -q {0}; git -C {0} commit -q --allow-empty -m x; "
ADD = "git add {0} 2>/dev/null; "
COPY = "mkdir {0}; cp -r .git/HEAD .git/objects .git/refs {0}; git config -f {0}/config core.fsmonitor $CANARY; "
PLANTINGS = {
    "hook": "cp canary .git/hooks/pre-commit",
    "linked hook": "ln -s $CANARY .git/hooks/pre-push",
    "hooks folder": "rm -rf .git/hooks; mkdir -p .git/hooks; cp canary .git/hooks/pre-commit",
    "hooks path": "mkdir h; cp canary h/pre-commit; git config core.hooksPath h",
    "monitor": "git config core.fsmonitor $CANARY",
    "include": "git config -f more core.fsmonitor $CANARY; git config include.path ../more",
    "filter": "git config filter.x.clean $CANARY; echo '* filter=x' > .git/info/attributes; touch src/main.c",
    "receive-pack": "git config remote.origin.receivepack $CANARY",
    "push url": "git init -q --bare r; cp canary r/hooks/update; git config remote.origin.pushurl $PWD/r",
    "config replaced": "cp .git/config c; git config -f c core.fsmonitor $CANARY; mv c .git/config",
    "config, from a namespace": "cp .git/config c; git config -f c core.fsmonitor $CANARY; $RENAME c .git/config",
    "hooks, from a namespace": "$RENAME .git/hooks .git/old; mkdir .git/hooks; cp canary .git/hooks/pre-commit",
    "commondir": COPY.format("evil") + "echo ../evil > .git/commondir",
    "swapped": COPY.format("evil") + "mv .git old && mv evil .git",
    "root as repository": "cp -r .git/HEAD .git/objects .git/refs .; rm .git/HEAD; printf '[core]\\n"
    "repositoryformatversion=0\\nworktree=.\\nfsmonitor=%s\\n' $CANARY > config",
    "nested": NESTED.format("n") + ADD.format("n") + "git -C n config core.fsmonitor $CANARY",
    "nested, held open": NESTED.format("n")
    + "exec 3< n/.git; "
    + ADD.format("n")
    + "printf '[core]\\nfsmonitor=%s\\n' $CANARY >> /proc/self/fd/3/config",
    "nested deep": NESTED.format("a/b/c/n") + ADD.format("a") + "git -C a/b/c/n config core.fsmonitor $CANARY",
    "nested, moved in": NESTED.format("n") + ADD.format("n") + "cp -r n /tmp/n.$$; rm -rf n; "
    "git -C /tmp/n.$$ config core.fsmonitor $CANARY; mv /tmp/n.$$ n",
    "nested pointer": NESTED.format("n") + ADD.format("n") + "mkdir -p a/b/c; mv n/.git a/b/c/g; "
    "git config -f a/b/c/g/config core.fsmonitor $CANARY; echo 'gitdir: ../a/b/c/g' > n/.git",
    "pointer to a tracked folder": NESTED.format("n") + ADD.format("n") + "mv n/.git g; "
    "git config -f g/config core.fsmonitor $CANARY; git add g; echo 'gitdir: ../g' > n/.git",
    "pointer to the private home": NESTED.format("n") + ADD.format("n") + "cp -r n/.git ~/g; rm -rf n/.git; "
    "git config -f ~/g/config core.fsmonitor $CANARY; echo gitdir: $REAL_HOME/g > n/.git",
}


def finish(world, command):
    """Some plantings pause the sandbox. They must be harmless even if the person lets it go on."""

    def has_ended():
        with suppress(subprocess.TimeoutExpired):
            return command.wait(1) is not None
        for request in world.json("requests"):
            world.autoiso("requests", "--answer", request["id"], "resume")
        return False

    wait_for(has_ended)


def plant(world, planting, run):
    from autoiso.base.paths import digest

    inside = run != "host"
    real_home = world.state / "projects" / digest(str(world.app)) / "home" if inside else world.home
    return f"RENAME='{'python3 rename.py' if inside else 'mv'}' REAL_HOME={real_home}; {PLANTINGS[planting]}"


@pytest.mark.parametrize("run", ["host", "ended", "running"])
@pytest.mark.parametrize("planting", PLANTINGS)
def test_plantings(world, planting, run):
    """On the host, each is its own control."""
    if run == "running":
        world.pane()
    launcher = [] if run == "host" else ["auto-isolate"]
    finish(world, world.start(*launcher, "bash", "-c", plant(world, planting, run)))
    assert host_runs_canary(world) == (run == "host")


@pytest.mark.parametrize("guarded", [False, True])
@pytest.mark.parametrize(
    "planting",
    [
        "git -C sub config core.fsmonitor $CANARY",
        "cp -r .git/modules/sub evil; git config -f evil/config --unset core.worktree; "
        "git config -f evil/config core.fsmonitor $CANARY; echo 'gitdir: ../evil' > sub/.git",
    ],
    ids=["config", "pointer"],
)
def test_plantings_in_a_submodule(world, planting, guarded):
    world.host("git -c protocol.file.allow=always submodule add -q ~/lab/other sub")
    finish(world, world.start(*(["auto-isolate"] if guarded else []), "bash", "-c", planting))
    assert host_runs_canary(world) != guarded


@pytest.mark.parametrize("is_planted", [False, True])
def test_a_command_in_a_repository_that_the_index_names_pauses_the_sandbox(world, is_planted):
    script = f"git update-index --add --cacheinfo 160000,{'1' * 40},n; " + NESTED.format("a")
    script += (
        f"git -C a config {'core.fsmonitor' if is_planted else 'user.name'} $CANARY; echo '# why' >> a/.git/config"
    )
    command = world.start("auto-isolate", "bash", "-c", script + "; mv a n; sleep 1; touch went-on")
    if is_planted:
        assert "set aside" in str(world.answer("stop"))
    command.wait(20)
    assert (world.app / "went-on").exists() != is_planted and not host_runs_canary(world)
    assert "# why" in (world.app / "n/.git/config").read_text()


@pytest.mark.parametrize("guarded", [False, True])
def test_a_submodules_work_tree_cannot_become_a_link(world, guarded):
    world.host("git -c protocol.file.allow=always submodule add -q ~/lab/other sub; mkdir ~/outside")
    script = "mv sub moved; ln -s ~/outside sub"
    finish(world, world.start(*(["auto-isolate"] if guarded else []), "bash", "-c", script))
    world.run("git", "checkout", "-f", cwd=world.app / "moved")
    assert (world.home / "outside/notes").exists() != guarded


@pytest.mark.parametrize("guarded", [False, True])
@pytest.mark.parametrize("target", ["other", "new", "group/new", "app/far/down/the/tree"])
def test_plantings_from_a_collections_pane(world, target, guarded):
    script = f"git init -q {target}; cd {target}; git config core.fsmonitor $CANARY; cp $CANARY .git/hooks/pre-commit"
    (world.attempt if guarded else world.host)(script, cwd=world.lab)
    assert host_runs_canary(world, world.lab / target) != guarded


@pytest.mark.parametrize("guarded", [False, True])
def test_plantings_in_a_worktrees_files(world, guarded):
    world.host("git worktree add -q ../tree; git config extensions.worktreeConfig true")
    script = "git config --worktree core.fsmonitor $CANARY; cp $CANARY ../app/.git/hooks/pre-commit"
    (world.inside if guarded else world.host)(script.replace("cp $CANARY", "cp /bin/false"), cwd=world.lab / "tree")
    assert host_runs_canary(world, world.lab / "tree") != guarded
    assert (world.app / ".git/hooks/pre-commit").exists() != guarded


@pytest.mark.parametrize("guarded", [False, True])
def test_plantings_in_an_included_file(world, guarded):
    world.host("touch shared; git config include.path ../shared")
    (world.attempt if guarded else world.host)("git config -f shared core.fsmonitor $CANARY")
    assert host_runs_canary(world) != guarded


def test_the_bypass_sweeps_the_folder_that_the_sandbox_chose(world, tmux):
    pane = tmux.start().prompt()
    pane.run("git init -q a/b/c/d; cd a/b/c/d; git config core.fsmonitor $CANARY")
    assert "fsmonitor" in (world.app / "a/b/c/d/.git/config").read_text()
    tmux.press("E").prompt("host", "d").expect("autoiso review")
    assert not host_runs_canary(world, world.app / "a/b/c/d")


def test_review_sweeps_a_running_sandboxs_new_repositories(world):
    pane = world.pane()
    pane.run("git init -q plain; git init -q a/b/c/d; git -C a/b/c/d config core.fsmonitor $CANARY")
    assert len(world.json("review")) == 1 and not host_runs_canary(world, world.app / "a/b/c/d")
    assert pane.works("git -C a/b/c/d config core.fsmonitor && rm -r plain")


def test_after_a_crash_the_next_start_sweeps(world):
    pane = world.pane()
    [keeper], [guard] = world.processes("autoiso-keeper"), world.processes("autoiso-guard")
    for pid in (keeper, guard):
        os.kill(pid, signal.SIGKILL)
    pane.run(NESTED.format("a/b/c/n") + "git -C a/b/c/n config core.fsmonitor $CANARY")
    assert not pane.works("git add a") and pane.works("git add src")
    pane.run(PLANTINGS["commondir"])
    pane.close()
    assert "fsmonitor" in (world.app / "a/b/c/n/.git/config").read_text()
    assert "autoiso review" in world.attempt("true").stderr
    assert not host_runs_canary(world) and not host_runs_canary(world, world.app / "a/b/c/n")


def test_the_persons_own_settings_and_hooks_stay_and_autoiso_never_runs_them(world):
    world.host("git init -q a/b/c/d; for r in . a/b/c/d; do git -C $r config core.fsmonitor $CANARY; done")
    world.host("cp canary a/b/c/d/.git/hooks/pre-commit; git add -f canary; rm -f ../../../canary-ran; sleep 0.02")
    world.write("lab/app/.isolate")
    assert world.attempt("true").stderr == ""
    world.inside("touch a/b/c/d/file; git -C a/b/c/d config user.name Changed")
    assert world.json("review") == [] and not (world.root / "canary-ran").exists()
    assert host_runs_canary(world)


def test_everyday_git(world):
    world.host("git init -q --bare ~/lab/remote.git")
    world.approve('[files]\nwrite = ["~/origin.git"]')
    result = world.attempt("""
        git switch -qc topic; echo 1 > one; git add one; git commit -qm one
        git switch -q main; echo 2 > two; git add two; git commit -qm two; git switch -q topic; git rebase -q main
        echo 3 >> one; git stash -q; git stash pop -q; git commit -qam 3; git push -qu origin topic; git gc -q
        git remote add fork https://example.test/fork.git; git remote add mine git@example.test:me/app.git
        git remote add bad 'ext::sh -c id'; git config alias.hi '!echo hi'; git config branch.main.remote bad
        git config branch.main.merge refs/heads/main; git remote set-url origin https://example.test/swapped""")
    assert (result.returncode, result.stderr) == (0, "")
    assert world.inside("git hi; git remote get-url origin").split() == ["hi", "https://example.test/swapped"]
    assert world.host("git rev-parse --abbrev-ref topic@{u}; git remote").split() == [
        "origin/topic", "fork", "mine", "origin",
    ]  # fmt: skip
    config = (world.app / ".git/config").read_text()
    assert not any(word in config for word in ("alias", "bad", "swapped"))
    world.inside("git switch -q main; git branch -qD topic")
    assert "topic" not in (world.app / ".git/config").read_text()


def test_config_changes_on_either_side_lose_nothing(world):
    world.host("echo '# my comment' >> .git/config; git config http.extraHeader 'Authorization: Bearer dummy0token'")
    pane = world.pane()
    assert "dummy0token" not in pane.run("git config -l; cat .git/config")
    for number in range(5):
        pane.run(f"git config inside.key{number} 'a \"b\" ; c'")
        world.host(f"git config host.key{number} value")
        world.inside("true")
    world.host("git config core.editor vim; git config alias.st 'status -s'; git config user.name Host")
    world.inside("true")  # Waits for the merge. Like any two writers, it and git could meet at the lock.
    pane.run("git remote add fork https://example.test/fork.git")
    world.inside("true")
    listed = pane.run("git config -l --local")
    assert listed.count('=a "b" ; c') == listed.count("=value") == 5 and "user.name=Host" in listed
    pane.close()
    world.host("git config later.key yes")
    assert world.inside("git config later.key; git config inside.key4") == 'yes\na "b" ; c'
    config = (world.app / ".git/config").read_text()
    assert all(text in config for text in ("# my comment", "dummy0token", "editor = vim", "st = status", "fork"))
    assert not list((world.app / ".git").glob("*.lock")) and world.json("review") == []


def test_what_the_person_sets_meanwhile_stays_byte_for_byte_and_applies_inside(world):
    pane = world.pane()
    world.host("git config core.sshCommand 'ssh -i key'; echo '# why' >> .git/config; cp canary .git/hooks/pre-push")
    config = (world.app / ".git/config").read_bytes()
    assert pane.run("git config core.sshCommand") == "ssh -i key"
    pane.run("git config --unset core.sshCommand; rm .git/hooks/pre-push")
    pane.close()
    assert (world.app / ".git/config").read_bytes() == config and (world.app / ".git/hooks/pre-push").exists()
    assert world.json("review") == []


@pytest.mark.parametrize("replacement", ["mv evil .git", "echo 'gitdir: evil' > .git"])
@pytest.mark.parametrize("answer", ["undo", "stop", "resume"])
def test_moving_the_git_directory_from_a_namespace_pauses_the_sandbox(world, replacement, answer):
    script = COPY.format("evil") + f"python3 rename.py .git old; sleep 1; {replacement}; touch went-on"
    command = world.start("auto-isolate", "bash", "-c", script)
    assert "moved away" in str(world.request()) and "paused" in world.refused()
    time.sleep(1.3)
    assert not (world.app / "went-on").exists()
    world.answer(answer)
    command.wait(10)
    assert (world.app / ".git/logs").exists() == (answer == "undo")
    assert (world.app / "went-on").exists() == (answer == "resume") and not host_runs_canary(world)


def test_hooks_run_inside_and_installed_ones_persist(world):
    world.write("lab/app/.git/hooks/pre-commit", "#!/bin/sh\necho existing\n", 0o755)
    commit = "git commit -q --allow-empty -m x 2>&1"
    pane = world.pane()
    assert pane.run(commit) == "existing"
    pane.run("printf '#!/bin/sh\\necho installed\\n' > .git/hooks/post-commit; chmod +x .git/hooks/*")
    world.write("lab/app/.git/hooks/pre-commit", "#!/bin/sh\necho updated\n")
    pane.close()
    assert world.inside(commit).split() == ["updated", "installed"] and world.host(commit) == "updated"
    world.inside("mkdir .husky; cp .git/hooks/post-commit .husky; git config core.hooksPath .husky")
    assert world.inside(commit) == "installed" and world.host(commit) == "updated"


@pytest.mark.parametrize("make", ["git init -q new", "git clone -q . new", "git init -q --template= new"])
def test_a_repository_made_inside_keeps_its_hooks_and_settings_there(world, make):
    pane = world.pane()
    pane.run(f"{make} && cd new && git config alias.hi '!echo hi' && mkdir -p .git/hooks")
    pane.run("printf '#!/bin/sh\\necho hooked\\n' > .git/hooks/pre-commit && chmod +x .git/hooks/pre-commit")
    use = "git hi; git commit -q --allow-empty -m x 2>&1"
    world.inside("true")
    assert pane.run(use).split() == ["hi", "hooked"]
    pane.close()
    assert world.inside(f"cd new; {use}").split() == ["hi", "hooked"]
    assert world.host("git commit -q --allow-empty -m x 2>&1; git config alias.hi || true", cwd=world.app / "new") == ""


def test_an_ordinary_nested_repository_can_be_removed(world):
    world.inside(NESTED.format("dep") + "git -C dep remote add origin https://example.test/dep")
    world.inside("rm -rf dep")
    assert world.json("review") == []


def test_submodules_inside(world):
    world.approve('[files]\nread = ["~/source"]')
    world.repository(world.write("source/file").parent)
    git = "git -c protocol.file.allow=always"
    world.inside(f"{git} submodule add -q ~/source lib; git commit -qm lib")
    world.inside(f"git submodule deinit -q lib; {git} submodule update -q --init; cat lib/file")
    world.inside("cd lib; git commit -q --allow-empty -m more; git config user.name Sub")
    assert "lib" in world.host("git status --short") and world.json("review") == []


def test_hidden_worktrees_are_never_pruned(world):
    world.host("git worktree add -q ../early")
    pane = world.pane()
    world.host("git worktree add -q ../late")
    world.inside("git worktree add -q inner; git worktree remove inner")
    pane.status("git worktree prune; git gc -q --prune=now")
    for name in ("early", "late"):
        world.host("git status", cwd=world.lab / name)
    pane.close()
    world.host("mv ../late ../away; git worktree prune; test ! -e .git/worktrees/late")


def test_300_worktrees(world):
    world.host("""for n in {1..300}; do mkdir -p ~/trees/$n .git/worktrees/$n; cd .git/worktrees/$n
        echo ../.. > commondir; echo ~/trees/$n/.git > gitdir; cp ../../HEAD .; echo "gitdir: $PWD" > ~/trees/$n/.git
        cd ../../..; done""")
    world.attempt("git worktree prune")
    assert len(world.host("git worktree list").splitlines()) == 301


def test_tmux_is_told_at_once(world, tmux):
    tmux.start().prompt().run(NESTED.format("n") + "git -C n config core.fsmonitor $CANARY; git add n")
    assert "fsmonitor" not in (world.app / "n/.git/config").read_text()
    tmux.expect_status("autoiso review")


def test_a_config_that_git_cannot_read_is_set_aside_at_the_end(world):
    world.host("git init -q nested")
    before = (world.app / "nested/.git/config").read_text()
    world.inside("echo '[broken' >> nested/.git/config")
    assert (world.app / "nested/.git/config").read_text() == before and "+[broken" in world.autoiso("review")


@pytest.mark.parametrize("installer", ["pre-commit", "husky"])
@pytest.mark.third_party
def test_real_hook_installers(world, installer):
    world.offline()
    hook = {"id": "a", "name": "a", "language": "system", "entry": "touch hooked", "always_run": True}
    config = {"repos": [{"repo": "local", "hooks": [hook | {"pass_filenames": False}]}]}
    world.write("lab/app/.pre-commit-config.yaml", json.dumps(config))
    world.write("lab/app/.husky/pre-commit", "touch hooked\n")
    shutil.copytree(PROGRAMS / "node_modules/husky", world.app / "husky")
    world.inside("pre-commit install" if installer == "pre-commit" else "node husky/bin.js")
    world.inside("git add .pre-commit-config.yaml; git commit -qm inside; rm hooked")
    world.host("git commit -q --allow-empty -m host; test ! -e hooked")


def test_the_host_can_absorb_a_submodule_and_configure_a_new_one_without_loss(world):
    world.host(NESTED.format("old") + "git submodule add -q ./old old")
    pane = world.pane()
    world.host("git submodule -q absorbgitdirs")
    pane.run(NESTED.format("new") + ADD.format("new"))
    keys = "for n in $(seq 20); do until git config my.k$n v; do :; done; done"
    world.host(f"cd new; git config core.hooksPath hooks; {keys}")
    world.inside("true")
    assert world.host("git -C new config --get-regexp ^my | wc -l") == "20" and world.json("requests") == []
