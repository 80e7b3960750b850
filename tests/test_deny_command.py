"""`autoiso deny` and `isolate --deny` hide what was named, or say why not."""

import json

import pytest

NAMES = ["app/[user-id]/k", "{a,b}", "*", "!x", "#x", "end ", "back\\", "$HOME", "a\nb", "~", "x[", ".git/description"]


def test_an_existing_path_is_hidden_whatever_its_characters(world):
    for name in NAMES:
        world.write(world.app / name, "dummy")
    typed = [name if name != "~" else "./~" for name in NAMES]
    script = 'cat src/main.c >/dev/null && for f; do cat "./$f"; done; echo end'
    read = ["sh", "-c", script, "sh", *NAMES]
    assert world.run("isolate", *read).stdout == "dummy" * len(NAMES) + "end\n"
    assert world.run("isolate", *(f"--deny={name}" for name in typed), *read).stdout == "end\n"
    world.autoiso("deny", *typed)
    assert world.run("isolate", *read).stdout == "end\n" and world.works("cat src/main.c")


def test_paths_start_at_the_working_directory_and_names_apply_at_any_depth(world):
    for path in ("src/.env", "deep/.env", "top", "real/inner/file", "real/key"):
        world.write(world.app / path, "dummy")
    world.host("ln -s ../real/inner src/link")
    world.autoiso("deny", ".env", "../top", "link/../key", cwd=world.app / "src")
    for path in ("src/.env", "deep/.env", "top", "real/key"):
        world.blocked(f"cat {path}")
    assert world.works("cat real/inner/file")


def test_what_a_sandbox_creates_narrows_no_rule(world):
    world.write("lab/app/a.pem", "dummy")
    world.inside("touch '*.pem'; ln -s a.pem public")
    world.autoiso("deny", "*.pem", "!./public")
    world.autoiso("trust", "--yes")
    world.blocked("cat a.pem")


@pytest.mark.parametrize("typed", ["[z-a]", "!only", ".", ""])
def test_a_refused_argument_changes_nothing(world, typed):
    assert world.run("autoiso", "deny", typed).returncode != 0
    assert not (world.app / ".isolate").exists() and world.works("true")


def test_a_rule_that_hides_nothing_now_is_reported(world):
    assert "matches nothing" in world.autoiso("deny", "*.later")
    assert "matches nothing" not in world.autoiso("deny", "*.c")
    assert "outside what the sandbox sees" in world.autoiso("deny", "~/.ssh")
    assert "typo matches nothing" in world.approve('[files]\ndeny = ["typo"]')
    assert "matches nothing" in world.run("isolate", "--deny", "src/typo", "true").stderr


def test_trust_drops_a_bad_rule_that_an_earlier_release_stored(world):
    world.approve("")
    (record,) = (world.state / "approvals").iterdir()
    stored = json.loads(record.read_text()) | {"held": [["files.deny", ["[z-a]"], str(world.marker), [2]]]}
    record.write_text(json.dumps(stored))
    assert "autoiso trust" in world.refused()
    assert "- files.deny [z-a]" in world.autoiso("trust", "--yes")
    assert world.works("true")
