"""Installing as users do, outside the checkout."""

import json
import os
import shutil
import tomllib

import pytest
from world import BIN, CHECKOUT, FORMAT_1, KEY, install_release

# How this machine reaches its package index.
INDEX = {k: v for k, v in os.environ.items() if k.upper().startswith(("PIP_", "UV_", "SSL_")) or "proxy" in k.lower()}
PYTHON = (BIN / "python3").resolve()


def source(world, kind):
    copy = world.root / "source"
    shutil.copytree(CHECKOUT, copy, symlinks=True, ignore=shutil.ignore_patterns(".git", "__pycache__", ".hypothesis"))
    if kind == "git":
        return f"git+file://localhost{world.repository(copy)}"
    world.run(BIN / "pip", "-q", "wheel", "--no-deps", "-w", world.root, copy, env=INDEX, check=True)
    return next(world.root.glob("*.whl"))


def store_with_the_first_release(world):
    install_release(world, FORMAT_1)
    world.write("data/file", "granted")
    world.approve('[files]\nread = ["~/data"]')
    world.inside("echo kept > ~/note")
    world.settle()
    shutil.rmtree(world.root / "venv")


def main_job_runs(world, tmux):
    """With nothing on PATH but the new installation, over what the first release has stored."""
    shutil.rmtree(world.root / "source")
    store_with_the_first_release(world)
    world.env["PATH"] = f"{world.home}/.local/bin:/usr/bin:/bin"
    world.write(".profile", "PATH=~/.local/bin:$PATH; . ~/.bashrc\n")
    world.autoiso("setup", "--yes", "--shell", "bash")
    pane = tmux.start(config=world.home / ".tmux.conf").prompt()
    assert KEY not in pane.run("cat ~/.ssh/id_ed25519") and "Isolated" in pane.run("autoiso status")
    assert pane.run("cat ~/note ~/data/file; echo").split() == ["kept", "granted"]
    assert str(world.home) in pane.run("readlink -f $(command -v isolate)")
    tmux.expect_status(" isolated ")
    assert tmux.press("E").prompt("host").run("cat ~/.ssh/id_ed25519") == KEY
    elsewhere = tmux.window(world.home).prompt("host")
    elsewhere.type("cd lab/other")
    elsewhere.prompt("isolated", "other")


@pytest.mark.parametrize("kind", ["wheel", "git"])
@pytest.mark.parametrize("installer", ["pipx", "uv"])
@pytest.mark.third_party
def test_installers(world, tmux, installer, kind):
    command = [*(["pipx"] if installer == "pipx" else ["uv", "tool"]), "install", "--python", PYTHON]
    world.run(*command, source(world, kind), cwd=world.home, env=INDEX | {"UV_NATIVE_TLS": "1"}, check=True)
    main_job_runs(world, tmux)
    if installer == "pipx":
        assert "auto-isolate" in world.host("MANPATH=$(echo ~/.local/*/venvs/autoiso/share/man) man autoiso")


def test_make_install(world, tmux):
    source(world, "git")
    path = f"/usr/bin:/bin:{PYTHON.parent}"
    world.run("make", "install", cwd=world.root / "source", env=INDEX | {"PATH": path}, check=True)
    main_job_runs(world, tmux)


def test_the_demo_without_a_terminal(world):
    shown = world.run(CHECKOUT / "tools/demo", env={"VENV": str(BIN.parent)}, check=True).stdout
    rows = [line.split()[-2:] for line in shown.splitlines() if line.startswith(("cat", "printenv", "touch"))]
    assert rows[0] == ["hello", "hello"] and ["dummy-key", "(fails)"] in rows and len(rows) == 5


def test_the_reference_shows_every_table_and_parses(world):
    top = json.loads((CHECKOUT / "docs/isolate.schema.json").read_text())["properties"]
    example = (CHECKOUT / "docs/markers.md").read_text().split("```toml\n")[1].split("```")[0]
    assert tomllib.loads(example).keys() == top.keys()
    assert "read ~/datasets" in world.approve(example)
