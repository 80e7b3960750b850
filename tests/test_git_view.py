"""The view of .git: it changes nothing that git does, and passes on nothing that the host's git would obey."""

import os
import random
import signal

import pytest
from world import wait_for

RANDOM_OPERATIONS = """
import os, random, sys
chance = random.Random(int(sys.argv[1]))
folders = ["", "hooks/", "info/", "objects/", "objects/info/", "refs/", "refs/heads/x/", "logs/", "modules/m/",
           "modules/m/refs/", "modules/a/b/", "worktrees/w/", "rebase-merge/"]
names = ["config", "config.lock", "config.worktree", "commondir", "HEAD", "HEAD.lock", "index", "index.lock", "hooks",
         "pre-commit", "attributes", "alternates", "info", "objects", "refs", "gitdir", "git-rebase-todo", "x"]
def path():
    return ".git/" + chance.choice(folders) + chance.choice(names)
def write(mode):
    with open(path(), mode) as file:
        file.write("[core]\\nfsmonitor = PLANTED\\n")
operations = [lambda: write("w"), lambda: write("a"), lambda: write("x"), lambda: os.makedirs(path()),
              lambda: os.makedirs(os.path.dirname(path())), lambda: os.rename(path(), path()),
              lambda: os.link(path(), path()), lambda: os.symlink("/proc/PLANTED", path()), lambda: os.unlink(path()),
              lambda: os.rmdir(path()), lambda: os.chmod(path(), 0o755), lambda: os.truncate(path(), 3)]
succeeded = 0
for _ in range(3000):
    try:
        chance.choice(operations)()
        succeeded += 1
    except OSError:
        pass
print(succeeded)
"""
OBEYED = ["config", "config.worktree", "commondir", "HEAD", "index", "hooks/*", "info/attributes"]
OBEYED += ["objects/info/alternates", "rebase-merge/*", "gitdir"]


def obeyed_by_the_host(world):
    top = world.app / ".git"
    git_dirs = [top, top / "modules/m", top / "modules/a/b", top / "worktrees/w"]
    files = [file for folder in git_dirs for name in OBEYED for file in folder.glob(name) if not file.is_symlink()]
    planted = [file for file in files if file.is_file() and b"PLANTED" in file.read_bytes()]
    return planted + [file for file in top.rglob("*") if file.is_symlink()]


@pytest.mark.parametrize(("seed", "guarded"), [(1, False), (1, True), (2, True), (3, True)])
def test_random_file_operations_plant_nothing(world, seed, guarded):
    world.write("lab/app/operate.py", RANDOM_OPERATIONS)
    config, pane = (world.app / ".git/config").read_bytes(), world.pane()
    assert int((pane.run if guarded else world.host)(f"python3 operate.py {seed}")) > 100
    assert bool(obeyed_by_the_host(world)) != guarded
    assert not guarded or (world.app / ".git/config").read_bytes() == config


STEPS = [
    "echo {n} >> f{k}; git add -A; git commit -qm {n}",
    "echo {n} > f{k}; git add -A; git commit -q --amend -m {n}",
    "git switch -qc b{k} || git switch -q b{k}",
    "git merge -q --no-edit b{k} || git merge --abort",
    "git rebase -q b{k} || git rebase --abort",
    "git cherry-pick b{k} || git cherry-pick --abort",
    "echo {n} > new{k}; git stash -qu",
    "git stash pop -q || git reset -q --hard",
    "git tag -f t{k}",
    "git branch -qD b{k}",
    "git branch -qM moved/{k}",
    "git notes add -fm {n}",
    "git gc -q",
    "git pack-refs --all",
    "git update-index --split-index",
    "git update-index --no-split-index --index-version 4",
]
SUMMARY = "git for-each-ref; git ls-files -s; git status --porcelain -b; git stash list; git fsck --no-dangling"


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_random_git_commands_give_the_same_repository_inside(world, seed):
    chance = random.Random(seed)
    steps = [chance.choice(STEPS).format(n=number, k=chance.randrange(3)) for number in range(60)]
    script = "set +e; export GIT_AUTHOR_DATE='@1000000000 +0000' GIT_COMMITTER_DATE='@1000000000 +0000'\n"
    script += "".join(f"({step}) >/dev/null 2>&1; echo $?\n" for step in steps)
    world.host("cp -a . ~/twin")
    outside = world.run("bash", "-c", script, cwd=world.home / "twin").stdout
    assert world.attempt(script).stdout == outside and outside.count("0") > 20
    assert world.inside(SUMMARY) == world.host(SUMMARY) == world.host(SUMMARY, cwd=world.home / "twin")


def test_both_sides_commit_and_configure_at_once_and_lose_nothing(world):
    work = "for n in $(seq 15); do until git config {0}.k$n v; do :; done; touch {0}$n; "
    work += "until git add {0}$n; do :; done; until git tag {0}$n; do :; done; done"
    inside = world.start("auto-isolate", "bash", "-c", work.format("inner") + " 2>/dev/null")
    world.host(work.format("outer"))
    assert inside.wait(60) == 0
    count = "git ls-files 'inner*' 'outer*' | wc -l; git tag | wc -l; git config --get-regexp '^(inn|out)er' | wc -l"
    assert world.inside(count).split() == ["30", "30", "30"] and world.host(count).split() == ["30", "30", "15"]


def test_an_open_file_keeps_its_size_when_the_host_replaces_it(world):
    world.host("git pack-refs --all")
    script = "import os; fd = os.open('.git/packed-refs', 0); print(flush=True); input()\n"
    script += "print(os.fstat(fd).st_size == os.fstat(fd).st_size == len(os.read(fd, 9999)))"
    reader = world.start("auto-isolate", "python3", "-c", script)
    reader.stdout.readline()
    world.host("git tag longer; git pack-refs --all")
    assert reader.communicate("\n", timeout=10)[0] == "True\n"


def test_a_mapped_file_keeps_its_content_when_the_host_replaces_it(world):
    world.host("seq -f 'create refs/tags/t%g HEAD' 3000 | git update-ref --stdin; git pack-refs --all")
    script = "import mmap, os; m = mmap.mmap(os.open('.git/packed-refs', 0), 0, mmap.MAP_PRIVATE, mmap.PROT_READ)\n"
    script += "print(flush=True); input(); print(m[:].count(b'refs/tags/'), b'tags/a' in m[:])"
    reader, pane = world.start("auto-isolate", "python3", "-c", script), world.pane()
    reader.stdout.readline()
    world.host("git tag a; git pack-refs --all")
    assert pane.run("git tag | wc -l") == "3001"
    assert reader.communicate("\n", timeout=10)[0] == "3000 False\n"


def test_a_damaged_index_does_not_reach_the_host(world):
    damage = "{ head -c -20 .git/index; printf 'JUNK\\0\\0\\0\\0'; tail -c 20 .git/index; } > x; cp x .git/index"
    world.blocked(damage)
    assert world.run("git", "ls-files").returncode == 0 != world.run("git", "fsck").returncode


def test_the_hosts_locks_can_be_neither_read_nor_written(world):
    pane = world.pane()
    world.host("echo dummy-token > .git/config.lock; touch .git/index.lock")
    world.host("grep dummy-token .git/config.lock; echo x >> .git/index.lock")
    assert not pane.works("grep dummy-token .git/config.lock") and not pane.works("echo x >> .git/index.lock")
    assert not pane.works("git add src") and not pane.works("mv .git/config.lock .git/x")
    world.host("rm .git/*.lock")
    assert pane.works("git add src")


@pytest.mark.parametrize("guarded", [False, True])
def test_an_index_cannot_name_a_path_outside_the_work_tree(world, guarded):
    world.host("mkdir zz; touch zz/escaped; git add zz")
    edit = "open('x', 'wb').write(open('.git/index', 'rb').read().replace(b'zz/escaped', b'../escaped'))"
    (world.attempt if guarded else world.host)(f'python3 -c "{edit}"; cp x .git/index; mv x .git/index')
    assert ("../escaped" in world.host("git ls-files")) != guarded


def test_settings_that_the_repository_needs_reach_the_host(world):
    world.host("mkdir far; touch far/file; git add far; git commit -qm far")
    world.inside("git sparse-checkout set --sparse-index src; touch src/new; git add src; git commit -qm new")
    assert world.host("git config core.sparseCheckout; git status --porcelain") == "true"
    world.inside("git sparse-checkout disable")
    assert world.host("git config core.sparseCheckout; git status --porcelain") == "false"
    world.host("git sparse-checkout set src")
    world.inside("git sparse-checkout disable")
    assert world.host("git config --get-all core.sparseCheckout; git sparse-checkout set src") == "false"


def test_a_linked_worktrees_marker_is_ignored_too(world):
    world.host("git worktree add -q ../tree; touch ../tree/.isolate")
    assert world.inside("git status --porcelain", cwd=world.lab / "tree") == ""


def test_a_tool_can_keep_a_database_in_the_git_directory(world):
    script = "pragma journal_mode=wal; create table t(x); insert into t values (7)"
    world.inside(f"python3 -c \"import sqlite3; sqlite3.connect('.git/x.db').executescript('{script}')\"")
    read = "import sqlite3; print(*sqlite3.connect('.git/x.db').execute('select x from t').fetchone())"
    assert world.inside(f'python3 -c "{read}"') == "7"


def test_lfs_in_a_repository_made_inside_leaves_nothing_to_review(world):
    world.inside("git init -q new; cd new; git lfs install --local")
    assert world.json("review") == [] and (world.app / "new/.git/hooks/pre-push").exists()


def test_the_host_can_collect_garbage_after_a_partial_fetch_inside(world):
    world.host("echo big > file; git add file; git commit -qm big", cwd=world.lab / "other")
    world.host("git -C ../other config uploadpack.allowFilter true; git remote add o file://$HOME/lab/other")
    world.approve('[files]\nread = ["~/lab/other"]')
    world.inside("git fetch -q --filter=blob:none o")
    assert world.host("git gc -q; git config remote.o.promisor") == "true"


def test_large_files_committed_inside_go_along_with_the_hosts_push(world):
    world.host("git init -q --bare ~/r.git; git remote add origin file://$HOME/r.git")
    world.inside("git lfs install --local; git lfs track '*.bin'; echo big > a.bin; git add .; git commit -qm big")
    world.host("git push -q origin HEAD")
    assert [file.read_text() for file in (world.home / "r.git/lfs/objects").rglob("*") if file.is_file()] == ["big\n"]


def test_a_hidden_folder_of_borrowed_objects_is_named(world):
    world.host("git clone -q --shared other borrower", cwd=world.lab)
    assert "autoiso allow" in world.attempt("true", cwd=world.lab / "borrower").stderr


def test_an_untracked_marker_hinders_no_stash_and_stays_out_of_the_hosts_excludes(world):
    world.write("lab/app/.isolate")
    world.inside("touch new; git stash -qu; git stash pop -q; echo new >> .git/info/exclude")
    assert world.host("git status --porcelain") == "?? .isolate"


def test_a_copy_is_whole_and_an_archive_can_be_unpacked_in_place(world):
    world.write("lab/app/.isolate")
    world.host("echo mine >> .git/info/exclude")
    before = world.host("cat .git/HEAD .git/info/exclude")
    world.inside("cp -a . /tmp/copy; tar cf /tmp/a.tar .git; git switch -qc later; tar xf /tmp/a.tar")
    assert world.host("git fsck; cat .git/HEAD .git/info/exclude") == before


@pytest.mark.parametrize("side", ["host", "inside"])
def test_submodules_may_have_any_name_and_be_moved(world, side):
    world.approve('[files]\nread = ["~/lab/other"]')
    names = ["config", "src/config", "ext/HEAD", "ext/worktrees/x", "ext/refs"]
    add = "git -c protocol.file.allow=always submodule add -q ~/lab/other"
    getattr(world, side)("; ".join(f"{add} {name}" for name in names))
    world.inside("git mv config moved; git commit -qm all; git submodule foreach git commit --allow-empty -qm x")
    assert world.host("git status --porcelain").count("M ") == len(names) and world.json("review") == []


def test_a_killed_server_is_replaced_and_masks_stay(world):
    world.write("lab/app/.git/secret", "dummy")
    world.write(world.marker, '[files]\ndeny = ["./app/.git/secret"]')
    pane = world.pane()
    assert pane.works("git status") and not pane.works("cat .git/secret")
    [server] = world.processes("autoiso-gitview")
    os.kill(server, signal.SIGKILL)
    wait_for(lambda: pane.works("git commit -q --allow-empty -m again") and not pane.works("cat .git/secret"))
    assert "autoiso-gitview" in world.autoiso("log")


def test_a_renamed_project_keeps_its_state_and_is_still_swept(world):
    pane = world.pane()
    pane.run("echo kept > ~/note; git config own.key kept")
    new = world.app.rename(world.lab / "new")
    world.inside("true", cwd=new)
    pane.run("git config own.key; git config own.later kept")
    assert world.inside("git config own.later", cwd=new) == "kept"
    pane.run("git commit -q --allow-empty -m moved; git init -q n; git -C n config core.fsmonitor planted")
    pane.close()
    assert "planted" not in (new / "n/.git/config").read_text()
    assert world.inside("cat ~/note; git config own.key; git log -1 --format=%s", cwd=new).split() == [
        "kept", "kept", "moved",
    ]  # fmt: skip


def test_what_cannot_be_kept_for_review_is_still_made_harmless(world):
    pane = world.pane()
    [project] = (world.state / "projects").iterdir()
    (project / "review").touch()  # Every write there now fails, as on a full disk.
    pane.run("git init -q n; git -C n config core.fsmonitor planted; cp /bin/true n/.git/hooks/pre-commit")
    pane.close()
    git_dir = world.app / "n/.git"
    assert "planted" not in (git_dir / "config").read_text() and not (git_dir / "hooks/pre-commit").exists()
    assert ["planted" in kept.read_text() for kept in git_dir.glob("config.set-aside-*")] == [True]


def test_without_fuse_config_and_hooks_are_read_only(world):
    hide_fuse = 'mount --bind /etc/passwd /dev/fuse; mount -o remount,bind,ro /dev/fuse; exec "$@"'
    back = ["unshare", f"--map-user={os.getuid()}", f"--map-group={os.getgid()}"] if os.getuid() else []
    without = ["unshare", "--mount", *(["--map-root-user"] if back else []), "sh", "-ec", hide_fuse, "sh", *back]
    script = "git commit -q --allow-empty -m x && ! git config a.b c && ! touch .git/hooks/x"
    result = world.run(*without, "auto-isolate", "sh", "-c", f"{script} && echo ../x > .git/commondir")
    assert result.returncode == 0 and "without /dev/fuse" in result.stderr
    assert not (world.app / ".git/commondir").exists()
    world.inside("git config a.b c; touch .git/hooks/x")
    assert "sudo chmod 666 /dev/fuse" in world.run(*without, "autoiso", "doctor").stdout


def test_the_bypass_window_shows_a_changed_file_before_its_shell_starts(world, tmux):
    tmux.start().prompt().run("echo 'touch ran' > .envrc")
    window = tmux.press("E")
    window.expect(r"\+touch ran")
    window.type("")
    window.prompt("host", "~")
    assert (world.app / ".envrc").exists()
