"""`make bench`: prints the tables of docs/benchmarks.md. Name sections to run only those."""

import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from broker_costs import broker
from checkpoint_costs import checkpoints
from daily_use import commands, git_work, idle, shells, work
from guard_windows import windows
from launches import launching, tmux_panes
from networks import network
from real_home import home
from secret_scanner import secrets
from timing import machine
from walls import walls
from world import BIN, PROGRAMS, World

SECTIONS = {
    each.__name__: each
    for each in (
        launching,
        tmux_panes,
        shells,
        network,
        broker,
        work,
        git_work,
        commands,
        walls,
        idle,
        windows,
        home,
        secrets,
        checkpoints,
    )
}


def as_installed(world):
    """Through links, as pipx and uv install it."""
    (world.root / "bin").mkdir()
    for name in ("autoiso", "isolate", "auto-isolate"):
        (world.root / "bin" / name).symlink_to(BIN / name)
    world.env["PATH"] = f"{world.root}/bin:{PROGRAMS}/node_modules/.bin:/usr/bin:/bin"


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - SECTIONS.keys():
        sys.exit(f"There is no section {unknown.pop()}. Choose from: {', '.join(SECTIONS)}.")
    versions = [
        subprocess.getoutput(line).splitlines()[0] for line in ("bwrap --version", "firejail --version", "tmux -V")
    ]
    print(f"{machine()}, Python {sys.version.split()[0]}, {', '.join(versions)}.")
    for name in sys.argv[1:] or SECTIONS:
        world = World()
        try:
            as_installed(world)
            SECTIONS[name](world)
        finally:
            world.close()
