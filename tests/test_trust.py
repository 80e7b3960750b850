import codecs
import hashlib
import json
import os

import pytest
from world import KEY

GRANT = '[files]\nread = ["~/.ssh"]\n'
READ_KEY = "cat ~/.ssh/id_ed25519"


def test_a_grant_waits_for_approval(world):
    world.write(world.marker, GRANT + '[env]\npass = ["API_TOKEN"]\nset = { A = "b" }\n')
    result = world.attempt(f"{READ_KEY} || printenv API_TOKEN || printenv A")
    assert result.returncode and "autoiso trust" in result.stderr and "read ~/.ssh" in result.stderr
    shown = [line.split() for line in world.autoiso("trust", "--yes").splitlines()]
    assert ["+", "read", "~/.ssh", "~/lab/.isolate:2"] in shown
    result = world.attempt(f"{READ_KEY}; printenv API_TOKEN A")
    assert (result.returncode, result.stderr) == (0, "")


def test_no_answer_means_no(world, terminal):
    world.write(world.marker, GRANT)
    assert "--yes" in world.run("autoiso", "trust", input="y\n").stderr
    for answer, approved in (("", False), ("y", True)):
        screen = terminal("autoiso", "trust")
        screen.expect(r"Approve\? \[y/N\]")
        screen.type(answer)
        screen.process.wait()
        assert world.works(READ_KEY) == approved


def test_nothing_is_asked_through_a_pipe(world, terminal):
    world.write(world.marker, GRANT)
    world.inside("touch .envrc")
    screen = terminal("sh", "-c", "autoiso review | cat; autoiso trust >/dev/null; echo status $?")
    screen.expect(r"(?s)changed: .*\.envrc.*no terminal to ask on.*status 125")
    assert not world.works(READ_KEY)
    # The control: with their output on the terminal, both ask.
    screen = terminal("sh", "-c", "autoiso review; autoiso trust")
    for question, answer in ((r"\(Enter\)\?", ""), (r"Approve\? \[y/N\]", "y")):
        screen.expect(question)
        screen.type(answer)
    screen.process.wait()
    assert world.works(READ_KEY)


def test_a_marker_written_from_inside_gains_nothing(world):
    world.inside(f"mkdir sub; echo '{GRANT}' | tee sub/.isolate > .isolate")
    assert not world.works("autoiso trust --yes || timeout 3 autoiso allow --yes ~ || false")
    assert not world.works(READ_KEY, cwd=world.app / "sub")
    world.autoiso("trust", "--yes", cwd=world.app / "sub")
    assert world.inside(READ_KEY, cwd=world.app / "sub") == KEY


def test_an_edit_keeps_what_was_approved_and_adds_nothing(world):
    world.write("data/file")
    world.approve('[files]\nread = ["~/data"]')
    world.write(world.marker, '[files]\nread = ["~/data", "~/.ssh"]')
    assert world.works("cat ~/data/file") and not world.works(READ_KEY)


def test_a_withdrawn_grant_needs_approval_to_return(world):
    world.approve(GRANT)
    assert world.works(READ_KEY)
    world.write(world.marker, "")
    assert not world.works(READ_KEY)
    world.write(world.marker, GRANT)
    assert not world.works(READ_KEY)


def test_approval_is_of_the_path_too(world):
    world.approve(GRANT, world.app / ".isolate")
    world.write("lab/other/.isolate", GRANT)
    assert world.works(READ_KEY) and not world.works(READ_KEY, cwd=world.lab / "other")


def test_a_worktree_shares_its_repositorys_approval(world):
    world.approve(GRANT, world.app / ".isolate")
    world.host("git worktree add -q ../old; git add .isolate; git commit -qm marker; git worktree add -q ../new")
    world.write("lab/old/.isolate")
    assert not world.works(READ_KEY, cwd=world.lab / "old")
    assert world.works(READ_KEY, cwd=world.lab / "new") and world.works(READ_KEY)


def test_a_restriction_applies_at_once_and_outlives_its_line(world):
    world.write(world.marker, '[files]\nread = ["app/src"]')
    world.blocked("touch src/new")
    world.write(world.marker, "")
    assert "still in force" in world.blocked("touch src/new").stderr
    world.autoiso("trust", "--yes")
    assert world.works("touch src/new")


@pytest.mark.parametrize("command", ["forget", "trust"])
def test_a_deleted_marker_stays_in_force(world, command):
    world.inside("true")
    world.marker.unlink()
    assert "autoiso forget" in world.blocked(READ_KEY).stderr
    world.autoiso(command, "--yes")
    assert world.inside(READ_KEY) == KEY


def test_a_marker_is_read_only_unless_git_tracks_it(world):
    world.write("lab/app/.isolate")
    world.blocked("echo '# changed' >> .isolate")
    world.blocked("mv .isolate x; mv x .isolate")
    world.host("git add .isolate; git config core.fsmonitor 'touch ~/ran; false'")
    assert world.works("echo '# changed' >> .isolate")
    assert not (world.home / "ran").exists()
    world.host("git status; test -e ~/ran")


def test_layers(world):
    world.write("data/file")
    world.write(".config/autoiso/config.toml", '[files]\nwrite = ["data"]\n[env]\nset = { A = "user", B = "user" }')
    world.write(".config/autoiso/profiles/mine.toml", '[env]\nset = { D = "profile" }')
    world.write(world.marker, 'use = ["mine"]\n[env]\nset = { B = "outer", C = "outer" }')
    assert world.inside("echo $A $B $C $D; touch ~/data/file") == "user user"
    world.approve('[files]\nread = ["~/data"]\n[env]\nset = { C = "inner" }', world.app / ".isolate")
    assert world.inside("echo $A $B $C $D") == "user outer inner profile"
    world.blocked("touch ~/data/file")


def test_init_writes_a_marker_that_needs_no_approval(world):
    folder = world.write("plain/file").parent
    world.autoiso("init", cwd=folder)
    assert world.blocked(READ_KEY, cwd=folder).stderr.startswith("cat:")
    assert "already exists" in world.run("autoiso", "init", cwd=folder).stderr


@pytest.mark.parametrize(("mark", "newline"), [(b"", b"\n"), (codecs.BOM_UTF8, b"\r\n")])
def test_allow_keeps_the_file_and_approves_only_its_own_grant(world, mark, newline):
    world.write("da$ta/file")
    text = b'# why\n[files]\nread = [\n    "~/.ssh",  # planted\n]\n'
    marker = world.write("lab/app/.isolate", mark + text.replace(b"\n", newline))
    world.autoiso("allow", "--yes", "--shared", "../../da$ta")
    assert marker.read_bytes() == mark + text.replace(b"\n]", b'\n    "~/da$$ta",\n]').replace(b"\n", newline)
    assert world.works("cat ~/da*ta/file") and not world.works(READ_KEY)


def test_allow_never_reaches_a_sibling(world):
    world.autoiso("allow", "--yes", "--write", "~/.ssh")
    assert world.works("touch ~/.ssh/new") and not world.works(READ_KEY, cwd=world.lab / "other")


def test_allow_does_not_write_through_a_planted_link(world):
    target = world.write("settings.toml")
    (world.app / ".isolate").symlink_to(target)
    assert "could have planted" in world.run("autoiso", "allow", "--yes", "--shared", "/usr").stderr
    assert target.read_text() == ""


def test_edit_shows_the_change_and_approves_it(world):
    editor = world.write("editor", f"#!/bin/sh\necho '{GRANT}' > \"$1\"\n", 0o755)
    assert "read ~/.ssh" in world.autoiso("edit", "--yes", env={"EDITOR": str(editor)})
    assert world.works(READ_KEY)


def test_the_diff_cannot_drive_the_terminal(world):
    shown = world.approve('[files]\nread = ["/a\\u001b[2K\\r\\u202e"]')
    assert r"/a\x1b[2K\r\u202e" in shown


def test_a_damaged_approval_refuses_until_trusted_again(world):
    world.approve(GRANT)
    [record] = (world.state / "approvals").iterdir()
    os.truncate(record, 10)
    assert "autoiso trust" in world.refused()
    world.autoiso("trust", "--yes")
    assert world.works(READ_KEY)


def test_a_remembered_profile_that_is_gone_can_be_trusted_away(world):
    profile = world.write(".config/autoiso/profiles/mine.toml")
    world.approve('use = ["mine"]')
    profile.unlink()
    world.write(world.marker, "")
    assert 'no profile is named "mine"' in world.refused()
    world.autoiso("trust", "--yes")
    assert world.works("true")


def test_format_1_opens_whole(world):
    """Spelled out, so that a change to the stored form fails here."""

    def name(path):
        return hashlib.blake2b(str(path).encode(), digest_size=16).hexdigest()

    marker, project = str(world.marker), world.state / "projects" / name(world.app)
    approved, held = [["files.read", "~/.ssh", marker, [2]]], [["files.deny", ["main.c"], marker, [3]]]
    record = {"format": 1, "marker": marker, "approved": approved, "held": held, "digest": "", "approved_at": 1}
    world.write(world.state / f"approvals/{name(marker)}.json", json.dumps(record))
    world.write(world.state / f"marked{marker}", str(world.lab))
    world.write(world.state / f"off/{name(world.lab / 'other')}", str(world.lab / "other"))
    world.write(project / "project", str(world.app))
    world.write(project / "home/note", "kept")
    world.write(project / "answers.json", '{"format": 1, "answers": {"host a.test": true}, "remotes": {}}')
    world.write(project / f"git/{name(world.app / '.git')}/config", "[own]\nkey = kept\n")
    item = {"format": 1, "kind": "changed", "path": f"{world.app}/.envrc", "before": ["file", "a"], "after": None}
    world.write(project / "review/0123abcd.json", json.dumps(item | {"time": 1}))
    world.write(world.marker, GRANT)
    assert world.inside(f"{READ_KEY}; cat ~/note; git config own.key; test ! -r src/main.c") == f"{KEY}keptkept"
    assert world.json("status")["answers"] == {"host a.test": True} and world.json("review")[0]["id"] == "0123abcd"
    assert world.inside(READ_KEY, cwd=world.lab / "other") == KEY and world.works("ls ../app", cwd=world.lab / "other")
