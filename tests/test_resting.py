"""A sandbox with no pane rests, and must then behave as a new one would."""

import shutil
import time
from pathlib import Path

import pytest
from world import install_changed, is_alive, wait_for


def spawner(world):
    [pid] = world.sandboxes(with_resting=True)
    return pid


def test_a_repeated_command_finds_its_sandbox_without_the_earlier_jobs(world):
    world.inside("(trap '' HUP TERM; exec sleep 999) >/dev/null 2>&1 &")
    first = spawner(world)
    assert world.json("ps")[0]["resting"] and world.json("ps")[0]["use"]["processes"] == 1
    assert not world.works("pgrep sleep") and spawner(world) == first
    world.autoiso("stop", "--all", cwd=world.home)
    assert not is_alive(first)


def test_nothing_inside_can_take_the_spawner_over(world):
    assert world.works("cat /proc/$$/environ >/dev/null; exec 3<>/proc/$$/mem")
    assert not world.works("exec 3<>/proc/1/mem")


def test_what_the_person_does_meanwhile_is_their_own(world):
    world.inside("true")
    world.host(
        "git init -q deep/er/lib; git -C deep/er/lib config core.pager mine; echo 'export A=1' >.envrc; sleep 0.05"
    )
    assert not world.attempt("true").stderr and not world.json("review")
    assert world.host("git -C deep/er/lib config core.pager") == "mine"
    world.inside("git -C deep/er/lib config core.pager planted")
    assert world.host("git -C deep/er/lib config core.pager || true") != "planted"


@pytest.mark.parametrize("change", ["dotfile", "granted folder", "git folder", "marker"])
def test_a_resting_sandbox_is_never_out_of_date(world, change):
    world.write("data/file", "old")
    world.approve('[files]\nread = ["~/data"]')
    world.inside("true")
    if change == "dotfile":
        world.write(".inputrc", "# new")
        world.inside("grep new ~/.inputrc")
    elif change == "granted folder":
        (world.home / "data").rename(world.home / "earlier")
        world.write("data/file", "new")
        world.inside("grep new ~/data/file")
    elif change == "git folder":
        shutil.rmtree(world.app / ".git")
        world.repository(world.app)
        world.inside("git config core.pager planted")
        assert "planted" not in (world.app / ".git/config").read_text()
    else:
        world.write(world.marker, '[files]\ndeny = ["*.c"]')
        world.blocked("cat src/main.c")


def test_it_ends_after_its_time(world):
    install_changed(world, "keeper/rest.py", "SECONDS = 600", "SECONDS = 2")
    world.inside("true")
    first = spawner(world)
    wait_for(lambda: not is_alive(first))


def test_a_loop_over_projects_leaves_only_a_few(world):
    for number in range(6):
        world.inside("true", cwd=world.repository(world.lab / f"p{number}"))
    assert len(world.sandboxes(with_resting=True)) == 4


def test_nothing_wakes_at_rest(world):
    world.inside("true")

    def switches():
        pids = [pid for name in ("keeper", "guard", "record", "network") for pid in world.processes(f"autoiso-{name}")]
        return [Path(f"/proc/{pid}/status").read_text().partition("\nvoluntary_ctxt_switches")[2] for pid in pids]

    def is_still():
        before = switches()
        time.sleep(1.2)
        return before and before == switches()

    wait_for(is_still)


def test_a_toolchain_that_the_host_upgrades_arrives_whole(world):
    world.write(".config/autoiso/config.toml", '[home]\ntools = ["~/tool"]')
    world.write("tool/lib/code", "1")
    read = "cat ~/tool/lib/code ~/tool/lib/added 2>/dev/null || true"
    assert world.inside(f"touch ~/tool/own; {read}") == "1"
    world.host("cd ~/tool/lib; rm code; printf 2 > code; printf 2 > added")
    assert world.inside(read) == "22"
    world.host("mv ~/tool ~/earlier; mkdir -p ~/tool/lib; printf 3 > ~/tool/lib/code")
    pane = world.pane()
    assert pane.run(read) == "3"
    world.host("cd ~/tool/lib; rm code; printf 4 > code; printf 4 > added")
    wait_for(lambda: pane.run(read) == "44")
