import importlib.metadata

import pytest

VERSION = importlib.metadata.version("autoiso")


@pytest.mark.parametrize(
    ("program", "name"),
    [("autoiso", "autoiso"), ("isolate", "isolate (autoiso)"), ("auto-isolate", "auto-isolate (autoiso)")],
)
def test_each_program_prints_the_wheels_version(world, program, name):
    assert world.host(f"{program} --version") == f"{name} {VERSION}"
    assert world.inside(f"{program} --version") == f"{name} {VERSION}"
    assert "--version" in world.host(f"{program} --help")


def test_the_option_after_a_command_is_that_commands(world):
    assert world.host("isolate git --version").startswith("git version")


def test_usage_errors_and_each_commands_help(world):
    """These are where typer and the click that it is installed with can disagree."""
    commands = world.autoiso("complete", "--", "autoiso", "").split()
    assert "setup" in commands
    for command in commands:
        assert f"Usage: autoiso {command}" in world.autoiso(command, "--help")
    for mistake in (["hook"], ["frob"], ["setup", "--frob"]):
        result = world.run("autoiso", *mistake)
        assert result.returncode == 2 and "Usage: autoiso" in result.stderr
