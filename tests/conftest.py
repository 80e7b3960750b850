import os
import signal

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("world", "screens", "netlab")

from netlab import Netlab  # noqa: E402
from screens import PROMPT, Terminal, Tmux  # noqa: E402
from world import World  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# These are ignored in a background job or under nohup, and every program that a test starts would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture
def world():
    world = World()
    yield world
    world.close()


@pytest.fixture
def in_process(world, monkeypatch):
    """For tests that import autoiso: this process gets the world's home."""
    # The runner's own variables would bring its toolchains into each plan.
    for name in [name for name in os.environ if not name.startswith(("PYTEST", "PYTHON"))]:
        monkeypatch.delenv(name)
    for name, value in world.env.items():
        monkeypatch.setenv(name, value)
    return world


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty home for this process, which needs no other program."""
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR", "ISOLATE_EXTRA_CONFIG"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


@pytest.fixture
def tmux(world, monkeypatch):
    # A new window gets the PATH of the client that asks for it, and libtmux's clients have this process's.
    monkeypatch.setenv("PATH", world.env["PATH"])
    return world.closing(Tmux(world))


@pytest.fixture
def terminal(world):
    return lambda *argv, cwd=None: world.closing(Terminal(world, argv, cwd or world.app))


@pytest.fixture
def net(world):
    return Netlab(world)


@pytest.fixture
def attend(world, terminal):
    """Opens a pane on a terminal, since a sandbox asks nothing where nobody could answer."""

    def open_pane():
        shell = terminal("auto-isolate", "bash")
        shell.expect(PROMPT)
        return shell

    return open_pane
