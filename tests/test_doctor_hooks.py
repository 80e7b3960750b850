"""What `doctor` says about the hooks."""

import json

import pytest


def hook_rows(world, login="zsh"):
    """As seen from bash. The script fails unless doctor exits with 0."""
    findings = json.loads(world.host("autoiso doctor --json; true", env={"SHELL": f"/bin/{login}"}))
    return {each["check"].removesuffix(" hook"): each for each in findings if each["check"].endswith(" hook")}


def results(world, login="zsh"):
    return {name: row["result"] for name, row in hook_rows(world, login).items()}


def test_each_missing_hook_is_named_until_its_fix_is_run(world):
    assert results(world) == {"tmux": "missing", "zsh": "missing", "bash": "missing"}
    world.autoiso("setup", "--yes", "--shell", "bash")
    assert results(world) == {"tmux": "ok", "zsh": "missing", "bash": "ok"}
    world.host(hook_rows(world)["zsh"]["fix"].split("`")[1] + " --yes")
    assert results(world) == {"tmux": "ok", "zsh": "ok", "bash": "ok"}


@pytest.mark.parametrize(
    ("shell", "file", "line"),
    [
        ("zsh", ".zshrc", 'eval "$(autoiso hook zsh)"'),
        ("fish", ".config/fish/conf.d/isolation.fish", "autoiso hook fish | source"),
    ],
)
def test_a_hand_written_line_counts(world, shell, file, line):
    assert results(world, shell)[shell] == "missing"
    world.write(file, line)
    assert hook_rows(world, shell)[shell]["detail"] == f"in ~/{file}"


def test_a_login_file_that_skips_bashrc(world):
    world.autoiso("setup", "--yes", "--shell", "bash")
    world.write(".bash_profile", "a=1\n")
    row = hook_rows(world)["bash"]
    assert row["result"] == "weaker"
    world.write(".bash_profile", row["fix"].partition(": ")[2])
    assert results(world)["bash"] == "ok"


def test_a_broken_start_up_file_or_a_shell_with_no_hook_is_no_failure(world):
    (world.home / ".zshrc").symlink_to("gone")
    assert results(world)["zsh"] == "missing"
    assert results(world, "tcsh")["tcsh"] == "missing"


def test_a_fault_in_the_config_is_named_and_no_shell_is_blamed(world):
    world.write(".config/autoiso/config.toml", "[checkpoints]\nsize = 5\n")
    doctor = world.run("autoiso", "doctor")
    assert doctor.returncode and "config.toml:2" in doctor.stdout and "does not finish" not in doctor.stdout
