"""An activated virtual environment puts a folder that the sandbox writes first on the host's PATH."""

import shutil

import pytest


def runs_tmux_from(world, folder, *argv):
    witness = world.root / "ran"
    real = shutil.which("tmux", path=world.env["PATH"])
    world.write(folder / "tmux", f'#!/bin/sh\ntouch {witness}\nexec {real} "$@"\n', 0o755)
    env = {"PATH": f"{folder}:{world.env['PATH']}", "TMUX": f"{world.root}/tmux.sock,0,0"}
    world.run(*argv, env=env, check=True)
    return witness.exists()


@pytest.mark.parametrize("command", ["restart", "setup"])
def test_a_projects_tmux_is_never_run(world, tmux, command):
    tmux.start().prompt()
    assert not runs_tmux_from(world, world.app / ".venv/bin", "autoiso", command, "--yes")
    # The control: the same program does run from a folder that no sandbox can write.
    assert runs_tmux_from(world, world.home / "tools", "autoiso", command, "--yes")


def test_listing_panes_does_not_run_a_projects_tmux(world, tmux):
    tmux.start().prompt()
    assert not runs_tmux_from(world, world.app / ".venv/bin", "autoiso", "ps")
    # `ps` asks the sandboxes and needs no tmux, so the control is a program that does search PATH.
    assert runs_tmux_from(world, world.app / ".venv/bin", "env", "tmux", "-V")
