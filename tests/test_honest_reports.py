"""What autoiso says about a rule or a hook is what a sandbox or a shell then does."""

import pytest


def test_a_command_is_not_run_in_another_folder_than_the_hidden_one(world):
    folder = world.write("lab/app/secrets/key", "dummy").parent
    assert world.inside("pwd", cwd=folder) == str(folder)
    world.autoiso("deny", "secrets")
    result = world.run("auto-isolate", "echo", "ran", cwd=folder)
    assert (result.returncode, result.stdout) == (125, "") and "cannot enter" in result.stderr


def test_a_pattern_that_matches_a_link_is_reported_to_cover_its_target(world):
    world.write("lab/app/conf/prod", "dummy")
    (world.app / ".env").symlink_to("conf/prod")
    assert world.json("explain", "conf/prod")["verdict"] == "writable"
    assert "hides nothing" not in world.autoiso("deny", ".env*")
    world.blocked("cat conf/prod")
    assert world.json("explain", "conf/prod")["verdict"] == "denied"


def test_a_file_can_be_denied_with_a_slash_and_then_not_allowed(world):
    secret = world.write("lab/app/.env", "dummy")
    world.autoiso("deny", ".env/")
    world.blocked("cat .env")
    allow = world.run("autoiso", "allow", "--yes", str(secret))
    assert allow.returncode and "no grant uncovers it" in allow.stderr


def test_a_flag_that_matches_nothing_says_so(world):
    world.write("lab/app/key.pem", "dummy")
    assert "matches nothing" in world.run("isolate", "--deny", "*.PEM", "true").stderr
    assert "matches nothing" not in world.run("isolate", "--deny", "*.pem", "true").stderr


@pytest.mark.parametrize(
    "line",
    [
        "test -f .env || true",
        "case x in .env|.env.*) ;; esac",
        'args+=(--ro-bind ~/data "$PWD/vendor")',
        'args+=(--ro-bind "$PWD" "$PWD")',
    ],
)
def test_an_approved_bash_marker_leaves_nothing_to_say(world, line):
    world.write("data/file")
    world.write("lab/app/vendor/file")
    world.approve(f"args+=(--setenv MODE on)\n{line}\n", world.app / ".isolate")
    result = world.run("auto-isolate", "printenv", "MODE")
    assert (result.stdout, result.stderr) == ("on\n", "")


@pytest.mark.parametrize("export", ["", "export "])
def test_setup_hooks_the_zshrc_that_zshenv_chooses(world, export):
    world.write(".zshenv", f"echo hello\n{export}ZDOTDIR=$HOME/.config/zsh\n")
    zshrc = world.write(".config/zsh/.zshrc")
    world.autoiso("setup", "--yes", "--shell", "zsh")
    assert "hook.zsh" in zshrc.read_text()
    world.autoiso("setup", "--yes", "--undo")
    assert zshrc.read_text() == ""
