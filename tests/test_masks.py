"""`deny` and `protect`."""

import os
import signal
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from world import wait_for

from autoiso.policy.patterns import PatternList, name_filter
from autoiso.rules.keys import Key
from autoiso.rules.rule import Rule
from autoiso.state.tickets import Inputs

SECRET = "dummy-env-secret"

# From a mount namespace in which nothing is mounted, the kernel lets a process rename or
# replace what is a mount point in the sandbox.
FROM_EMPTY_NAMESPACE = """
import ctypes, os, platform, sys
libc = ctypes.CDLL(None)
project = os.open(".", os.O_PATH)
uid = os.getuid()
assert libc.unshare(0x10020000) == 0
if uid:
    open("/proc/self/uid_map", "w").write(f"0 {uid} 1")
assert libc.mount(b"none", b"/tmp", b"tmpfs", 0, None) == 0
os.chdir("/tmp")
assert libc.syscall({"x86_64": 155, "aarch64": 41}[platform.machine()], b".", b".") == 0
assert libc.umount2(b".", 2) == 0
os.rename(sys.argv[1], sys.argv[2], src_dir_fd=project, dst_dir_fd=project)
"""


def deny(world, *entries, key="deny", marker="lab/app/.isolate"):
    world.write(marker, f"[files]\n{key} = {list(entries)!r}\n")


@pytest.mark.parametrize(
    ("entry", "path"),
    [
        (".env", "deep/er/.env"),
        (".env*", "deep/.env.local"),
        ("./top", "top"),
        ("/top", "top"),
        ("a/b", "a/b"),
        ("a/*/c", "a/b/c"),
        ("a/**/*.pem", "a/b/c/d.pem"),
        ("**/b/c", "a/b/c"),
        ("keys/", "a/keys/file"),
        ("~/lab/app/a", "a/file"),
        ("$HOME/lab/*/x y", "x y"),
        ("*.pem", "line\nbreak.pem"),
        ("#notes", "#notes"),
    ],
)
def test_a_denied_path_fails_for_reading_and_writing(world, entry, path):
    world.write(world.app / path, SECRET)
    deny(world, entry)
    world.env["FILE"] = path
    pane = world.pane()
    assert pane.works("cat src/main.c")
    for action in ('cat "$FILE"', 'echo more >> "$FILE"', 'ln "$FILE" hard', 'mv "$FILE" moved; mv moved "$FILE"'):
        world.blocked(action)
    assert not pane.works('chmod 600 "$FILE" || rm "$FILE"')


def test_an_exception_reaches_only_its_own_list(world):
    for name in (".env", ".env.example"):
        world.write(world.app / name, name)
    deny(world, ".env*", "!.env.example", marker=world.marker)
    deny(world, "other", "!.env")
    assert world.inside("cat .env.example") == ".env.example"
    world.blocked("cat .env")


def test_an_exception_added_from_inside_uncovers_nothing(world):
    world.write("lab/app/.env", SECRET)
    deny(world, ".env")
    world.host("git add .isolate")
    world.inside("""sed -i "s/'.env'/'.env', '!.env'/" .isolate""")
    assert "autoiso trust" in world.blocked("cat .env").stderr
    world.autoiso("trust", "--yes")
    assert world.inside("cat .env") == SECRET


def test_deny_beats_every_grant(world):
    for path in ("data/private/inner/file", "data/.env", "data/public", "single.pem"):
        world.write(path, SECRET)
    world.write(".npmrc", "_authToken=dummy-token\nregistry=x")
    grants = 'read = ["~/data", "~/single.pem"]\nwrite = ["~/data/private/inner"]'
    world.approve(f'[files]\n{grants}\ndeny = ["~/data/private", ".env", "*.pem", "~/.npmrc", "~/.gitconfig"]')
    assert world.works("cat ~/data/public")
    for path in ("data/private/inner/file", "data/.env", "single.pem", ".npmrc", ".gitconfig"):
        world.blocked(f"cat ~/{path}")
    assert world.run("isolate", "--deny", "public", "cat", world.home / "data/public").returncode == 1


def test_every_spelling_is_covered(world):
    world.write("lab/app/real/.env", SECRET)
    world.write("lab/app/vault/key", SECRET)
    world.host("ln -s real link; ln -s vault/key key.pem")
    deny(world, "link/.env", "*.pem")
    for action in ("cat link/.env", "cat real/.env", "cat vault/key", "cat key.pem", "rm link; ln -s real link"):
        world.blocked(action)
    world.approve("args+=(--ro-bind ~/lab/app/real /srv/alias)")
    assert not world.works("cat /srv/alias/.env") and world.works("ls /srv/alias")


def test_parents_cannot_be_renamed_but_files_move_between_them(world):
    world.write("lab/app/a/b/secret", SECRET)
    deny(world, "a/b/secret")
    world.blocked("mv a z; mv z a")
    world.blocked("mv a/b a/z; mv a/z a/b")
    world.inside("git mv src/main.c a/b/main.c")


def test_a_rename_from_a_nested_namespace_uncovers_nothing_later(world):
    world.write("lab/app/.env", SECRET)
    world.write("lab/app/rename.py", FROM_EMPTY_NAMESPACE)
    deny(world, "./.env")
    assert not world.works("python3 rename.py .env src/plain; cat src/plain")
    assert (world.app / "src/plain").read_text() == SECRET
    world.blocked("cat src/plain")
    world.autoiso("trust", "--yes")
    assert world.inside("cat src/plain") == SECRET


def test_a_folder_made_unreadable_hides_nothing_from_the_search(world):
    world.write("lab/app/a/.env", SECRET)
    deny(world, ".env")
    world.inside("chmod 0 a")
    world.blocked("chmod 700 a; cat a/.env")


def test_a_write_into_a_denied_folder_fails(world):
    world.write("lab/app/vault/key")
    deny(world, "./vault")
    world.blocked("touch vault/new")
    world.blocked("ls vault")


def test_protect(world):
    world.write("lab/app/ops/deploy/run.sh", "kept")
    world.write("lab/app/ops/deploy/key", SECRET)
    world.write(world.marker, '[files]\nprotect = ["deploy/", "app/src/main.c"]\ndeny = ["key"]')
    assert world.inside("cat ops/deploy/run.sh; touch ops/new src/new") == "kept"
    for action in ("touch ops/deploy/new", "echo >> src/main.c", "mv ops o; mv o ops", "cat ops/deploy/key"):
        world.blocked(action)


SAVES = {
    "rename": "echo $SECRET > new; mv new a/.env",
    "backup": "mv a/.env a/old; echo $SECRET > a/.env; rm a/old",
    "folder": "rm -r a; mkdir a; echo $SECRET > a/.env",
    "moved in": "mkdir -p ~/b; echo $SECRET > ~/b/.env; rm -r a; mv ~/b a",
}


@pytest.mark.parametrize("entry", [".env", "a/.env", "a/.e*"])
@pytest.mark.parametrize("existed", [True, False])
def test_the_mask_returns_after_the_host_saves(world, entry, existed):
    if existed:
        world.write("lab/app/a/.env")
    deny(world, entry)
    pane = world.pane()
    for save in ["mkdir -p a; echo $SECRET >> a/.env", *SAVES.values()] * 2:
        world.host(save, env={"SECRET": SECRET})
        world.inside("true")  # A round trip through the guard, so that it has seen everything so far.
        assert "Permission denied" in pane.status("cat a/.env")[1], save
        assert SECRET in world.host("cat a/.env")


@pytest.mark.parametrize("victim", ["autoiso-keeper", "autoiso-guard"])
def test_masks_are_kept_after_a_process_dies(world, victim):
    world.write("lab/app/.env")
    deny(world, ".env")
    pane = world.pane()
    [pid] = world.processes(victim)
    os.kill(pid, signal.SIGKILL)
    world.host(f"echo {SECRET} > new; mv new .env")
    wait_for(lambda: "Permission denied" in pane.status("cat .env")[1])
    assert not pane.works("ls /run/autoiso/guard/pins")


def test_denying_a_tracked_file_says_what_that_does(world):
    assert "git show" in world.autoiso("deny", "src/main.c")
    assert "git tracks the denied ~/lab/app/src/main.c" in world.blocked("cat src/main.c").stderr


def test_an_unset_variable_in_a_denial_refuses(world):
    deny(world, "$NOWHERE/key")
    assert ".isolate:2: $NOWHERE is not set" in world.refused()


def limit_watches(world, count):
    limit = f'echo {count} > /proc/sys/user/max_inotify_watches; exec "$@"'
    world.prefix = ["unshare", "--map-root-user", "sh", "-ec", limit, "sh"]


def test_running_out_of_watches_is_never_silent(world):
    deny(world, ".env")
    limit_watches(world, 5)
    assert "max_user_watches" in world.refused()
    limit_watches(world, 150)
    pane = world.pane()
    world.host(f"mkdir -p many/{{1..300}}/x; sleep 0.3; echo {SECRET} > many/300/x/.env")
    wait_for(lambda: "Permission denied" in pane.status("cat many/300/x/.env")[1])
    assert "out of inotify watches" in world.attempt("true").stderr


@pytest.mark.parametrize("killed", [False, True])
def test_no_litter(world, killed):
    world.write("lab/app/.env", SECRET)
    deny(world, ".env", "./absent", "missing/file", marker=world.marker)
    survey = "find . | sort; git status --porcelain --ignored"
    before = world.host(survey)
    pane = world.pane()
    assert world.host(survey) == before
    outside_git = "find . -name .git -prune -o -print | sort; git status --porcelain --ignored"
    assert pane.run(outside_git) == world.host(outside_git)
    for title in ("autoiso-guard", "autoiso-keeper", "autoiso-spawner") if killed else ():
        for pid in world.processes(title) + world.sandboxes() * (title == "autoiso-spawner"):
            os.kill(pid, signal.SIGKILL)
    pane.close()
    assert world.host(survey) == before


def mounts_inside(world):
    return int(world.inside("wc -l < /proc/self/mountinfo"))


def test_a_large_folder_costs_one_mask_and_many_files_all_get_theirs(world):
    world.host("mkdir vault many; cd vault; touch {1..20000}; cd ../many; touch {1..5000}.key")
    plain = mounts_inside(world)
    deny(world, "app/vault", marker=world.marker)
    assert mounts_inside(world) == plain + 1
    deny(world, *(f"many/{number}.key" for number in range(1, 5001)))
    assert world.inside("find many -type f -readable | wc -l; ls many | wc -l").split() == ["0", "5000"]


def test_no_walk_without_a_pattern_and_one_for_all(world):
    world.write(".config/autoiso/config.toml", '[checkpoints]\noff = ["~/lab"]')
    world.write("lab/app/a/b/c/d/file")

    def listings_before_the_command():
        trace = world.root / "trace"
        launch = "auto-isolate /bin/true && autoiso stop --all"
        world.run("strace", "-fyo", trace, "-e", "trace=getdents64,execve", "sh", "-c", launch, check=True)
        before = trace.read_text().partition('execve("/bin/true"')[0]
        return sum("a/b/c/d>" in line and "/* 0 entries" not in line for line in before.splitlines())

    deny(world, "./top", "a/b/secret")
    assert listings_before_the_command() == 0
    deny(world, ".env*", "*.pem", "*.key", "secrets/", "a/**/token")
    assert listings_before_the_command() == 1


def test_the_search_is_bounded(in_process, monkeypatch):
    from types import SimpleNamespace

    from autoiso.base.errors import Refusal
    from autoiso.base.moves import Move
    from autoiso.guard import search
    from autoiso.plan.plan import make_plan
    from autoiso.policy.evaluate import Evaluation
    from autoiso.project import resolve

    deny(in_process, "*.pem")
    monkeypatch.setattr(search, "MAX_ENTRIES", 2)
    plan = make_plan(Evaluation(resolve.locate(str(in_process.app)), []))
    masks = SimpleNamespace(watcher=SimpleNamespace(watch=lambda *_: None))
    with pytest.raises(Refusal, match="more than 2 entries"):
        search.Search(plan, masks, Move({}))._visit(str(in_process.app), [])


NAMES = ["a", "b", "ab", ".a"]
PARTS = st.sampled_from([*NAMES, "*", "a*", "?", "[ab]", "[!a]", "a[[:lower:]]", "*b", "**"])
GLOBS = st.tuples(st.sampled_from(["", "", "!"]), st.lists(PARTS, min_size=1, max_size=3), st.sampled_from(["", "/"]))


def test_patterns_agree_with_git(world):
    tree = world.repository(world.home / "tree")
    files = [f"{x}/{y}/{z}" for x in NAMES[:3] for y in NAMES[1:] for z in NAMES] + [".a", "a/a", "b/a"]
    for path in files:
        world.write(tree / path)

    @settings(max_examples=150)
    @given(st.lists(GLOBS, min_size=1, max_size=3).filter(lambda globs: not all(bang for bang, _, _ in globs)))
    def check(globs):
        lines = [bang + "/".join(parts) + slash for bang, parts, slash in globs]
        (tree / ".git/info/exclude").write_text("\n".join(lines))
        git = subprocess.run(["git", "check-ignore", *files], cwd=tree, env=world.env, capture_output=True, text=True)
        entries = PatternList(Rule(Key.DENY, tuple(lines), "test"), str(tree), Inputs())
        candidates, plain = name_filter(entries.searches()), entries.plain_paths()

        def is_hidden(path):
            steps = [tree.joinpath(*path.split("/")[:n]) for n in range(1, path.count("/") + 2)]
            found = (
                s for s in steps if candidates(str(s.parent), [s.name]) and entries.match(str(s), s.is_dir(), str(tree))
            )
            return any(found) or any(str(step) in plain for step in steps)

        hidden, ignored = set(filter(is_hidden, files)), set(git.stdout.split())
        # A plain path with a final slash also hides a file of that name.
        assert hidden - {line.rstrip("/") for line in lines} <= ignored <= hidden, lines

    check()
