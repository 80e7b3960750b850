import os

import pytest

from autoiso.services.limits import scope

FORKS = """
import os, time
for made in range(100):
    try:
        os.fork() or (time.sleep(3), os._exit(0))
    except OSError:
        raise SystemExit(print(made) or 1)
print("all")
"""


def test_a_limit_on_processes_binds_the_sandbox_without_approval_and_is_named(world):
    world.write("lab/app/forks.py", FORKS)
    assert world.inside("python3 forks.py") == "all"
    world.write(world.marker, "[limits]\nprocesses = 40")
    if os.getuid() == 0:
        assert ".isolate:2: limits.processes cannot be enforced" in world.refused()
        return
    result = world.attempt("python3 forks.py")
    assert 10 < int(result.stdout) < 40 and "limit processes to 40" in result.stderr
    pane = world.pane()
    pane.run("for n in {1..35}; do sleep 99 & done")
    assert "limit processes to 40" in world.refused()
    pane.close()
    world.write(world.marker, "[limits]\nprocesses = 4000")
    assert world.attempt("python3 forks.py").returncode == 1


@pytest.mark.parametrize("limit", ['memory = "200MB"', "cpu = 1", 'cpu = "50%"'])
def test_a_limit_that_cannot_be_enforced_refuses_the_launch(in_process, limit):
    assert not scope.controllers()
    in_process.write(in_process.marker, f"[limits]\n{limit}")
    assert "cannot be enforced" in in_process.refused()


@pytest.mark.parametrize("limit", ["memory = 5", "processes = 0", 'processes = "many"', "cpu = true"])
def test_a_bad_limit_is_refused_by_line(world, limit):
    world.write(world.marker, f"[limits]\n{limit}")
    assert ".isolate:2: limits." in world.refused()


def test_scratch_folders_cannot_take_all_memory(world):
    sizes = world.inside("df -B1 --output=size /tmp /dev/shm /run $XDG_RUNTIME_DIR | tail -n +2").split()
    assert sum(map(int, sizes)) < 0.75 * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def test_ps_counts_what_lies_in_tmp(world):
    world.inside("head -c 30000000 /dev/zero > /tmp/file")
    assert world.json("ps")[0]["use"]["memory"] > 30e6
