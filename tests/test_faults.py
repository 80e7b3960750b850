"""Load and faults. Each ends isolated or refused, with no work lost and the next launch working."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest
from world import HELPERS, KEY, World, install_changed, install_copy, is_alive, wait_for

ATTEMPT = ("auto-isolate", "sh", "-c", "cat ~/.ssh/id_ed25519 2>/dev/null; echo ran >> work; exec cat")


def next_launch_works(world):
    assert world.inside("cat ~/.ssh/id_ed25519 || echo hidden") == "hidden"


def runtime_litter(world):
    """A process that is killed while it writes leaves a draft, which nothing reads."""
    return [p for p in world.runtime.rglob("*") if not p.is_dir() and p.suffix not in (".lock", ".cache", ".tmp")]


def test_100_panes_at_once_share_one_sandbox(world):
    panes = [world.start("auto-isolate", "sh", "-c", "readlink /proc/self/ns/mnt; exec cat") for _ in range(100)]
    assert len({pane.stdout.readline() for pane in panes}) == len(world.sandboxes()) == 1
    for pane in panes:
        pane.stdin.close()
    assert {pane.wait() for pane in panes} == {0}


def test_1000_cycles_leave_nothing(world):
    pane = world.pane()

    def held():
        processes = [pid for name in HELPERS for pid in world.processes(f"autoiso-{name}")]
        counts = [len(os.listdir(f"/proc/{pid}/fd")) for pid in processes]
        return counts, pane.run("wc -l < /proc/self/mountinfo; ls /dev /run; ps -e --no-headers | wc -l")

    pane.run("git status")  # The git view has loaded once this returns.
    before = held()
    world.host("for n in {1..900}; do auto-isolate true; done")
    world.run("script", "-qec", "for n in $(seq 60); do auto-isolate true; done", "/dev/null", check=True)
    wait_for(lambda: held() == before, lambda: f"{held()} != {before}")
    pane.close()
    mounts = Path("/proc/self/mountinfo").read_text()
    world.host("for n in {1..40}; do auto-isolate true; done")
    world.settle()
    assert Path("/proc/self/mountinfo").read_text() == mounts and not runtime_litter(world)
    assert not list(world.state.glob("projects/*/journals/*"))


def test_launches_that_race_with_the_sandboxs_end_all_run_once(world):
    race = "for side in 1 2 3; do for n in {1..15}; do auto-isolate sh -c 'echo >> count'; done & done; wait"
    said = world.run("bash", "-c", race).stderr
    assert len((world.app / "count").read_text()) == 45, said


def victims(world, name, launcher):
    if name == "launcher":
        return [launcher.pid]
    if name == "spawner":
        return world.sandboxes()
    if name != "bwrap":
        return world.processes(f"autoiso-{name}")
    found = []
    for keeper in world.processes("autoiso-keeper"):
        try:
            children = Path(f"/proc/{keeper}/task/{keeper}/children").read_text().split()
            found += [int(pid) for pid in children if Path(f"/proc/{pid}/comm").read_text() == "bwrap\n"]
        except OSError:
            continue
    return found


def kill(pids):
    for pid in pids:
        try:
            os.kill(pid, signal.SIGKILL)
        except ProcessLookupError:
            continue


@pytest.mark.parametrize("name", ["launcher", "keeper", "guard", "spawner", "bwrap", "record", "network", "gitview"])
def test_sigkill_at_any_step(world, name):
    delays, helpers = random.Random(7), set()
    for step in range(14):
        launcher = world.start(*ATTEMPT, stderr=subprocess.PIPE)
        time.sleep(step * 0.016 + delays.random() * 0.01)
        helpers.update(world.processes("autoiso-network"))
        kill(victims(world, name, launcher))
        printed, complaints = launcher.communicate(timeout=60)
        assert KEY not in printed and "Traceback" not in complaints and "internal error" not in complaints
        assert launcher.returncode in (0, 125, 137, -9), complaints
        next_launch_works(world)
        world.stop()
    world.settle()
    next_launch_works(world)
    world.settle()
    assert not runtime_litter(world)
    pasta = rf"^[^ ]*pasta .* ({'|'.join(map(str, helpers))})$"
    wait_for(lambda: world.run("pgrep", "-f", pasta).returncode == 1)


def test_pasta_ends_when_the_helper_has_died_during_the_start(world):
    dying = f"open('{world.root}/pasta', 'w').write(str(pid)); process.kill(self.helper.pidfd)"
    started = "self.pidfd = process.open_pidfd(pid)"
    install_changed(world, "services/network/gateway.py", started, f"{started}; {dying}")
    assert "network helper has died" in world.run("auto-isolate", "true").stderr
    wait_for(lambda: not is_alive((world.root / "pasta").read_text()))


@pytest.mark.parametrize("name", ["keeper", "guard", "bwrap"])
def test_open_panes_outlive_the_host_processes(world, name):
    pane = world.pane()
    pane.run("unsaved=work")
    [victim] = victims(world, name, pane.process)
    kill([victim])
    wait_for(lambda: not is_alive(victim))
    assert pane.run("echo $unsaved") == "work" and not pane.works("cat ~/.ssh/id_ed25519")
    next_launch_works(world)
    assert pane.run("echo $unsaved") == "work"


def test_killing_the_tmux_server_lets_programs_save(world, tmux):
    pane = tmux.start().prompt()
    pane.type("sh -c 'trap \"echo saved > state; exit\" HUP; echo wait''ing; while :; do sleep 0.05; done'")
    pane.expect("^waiting")
    kill([int(tmux.cmd("display", "-p", "#{pid}")[0])])
    wait_for(lambda: not world.sandboxes())
    assert (world.app / "state").read_text() == "saved\n"
    next_launch_works(world)


@pytest.mark.parametrize("traps", ["trap save HUP", "trap '' HUP; trap save TERM"])
def test_background_jobs_have_time_to_save(world, traps):
    job = "save() { sleep 0.3; echo saved > state; exit; }; %s; touch ready; while :; do sleep 0.05; done"
    world.write("lab/app/job", job % traps)
    world.inside("setsid sh job >/dev/null 2>&1 & until [ -e ready ]; do sleep 0.01; done")
    assert (world.app / "state").read_text() == "saved\n"


@pytest.mark.parametrize("place", ["state", "runtime"])
def test_a_full_disk(world, net, place):
    folder = world.state if place == "state" else world.runtime
    folder.mkdir(parents=True, exist_ok=True)
    net.admin(f"mount -t tmpfs -o size=2m,mode=700 none {folder}")
    world.approve('[files]\ndeny = ["main.c"]')
    world.inside("echo kept > ~/note")
    for free in range(0, 64, 8):
        world.host(f"rm -f {folder}/fill; cat /dev/zero > {folder}/fill || truncate -s -{free}k {folder}/fill")
        world.write(world.marker, f'[files]\ndeny = ["name{free}"]')
        result = world.run("auto-isolate", "cat", "src/main.c", world.home / ".ssh/id_ed25519")
        assert result.stdout == "" and (result.returncode == 1 or "No space left" in result.stderr), result.stderr
    world.host(f"rm {folder}/fill")
    assert world.inside("cat ~/note") == "kept" and not world.works("cat src/main.c")
    world.autoiso("stop", "--all")  # Only this mount namespace has the runtime folder.


@pytest.mark.parametrize("damage", [b"", b"\xff{", b"[]", b'{"format": 1}', b"null"])
def test_each_state_file_damaged(world, damage):
    world.write(".claude/settings.json", "{}")
    world.host("git remote add origin https://example.test/app; git init -q a/b/c/d")
    world.approve('[files]\ndeny = ["main.c"]')
    world.inside("echo kept > ~/note; git config own.key kept; touch .envrc")
    pane = world.pane()
    stored = [p for root in (world.state, world.runtime) for p in root.rglob("*") if p.is_file()]
    stored = {
        p: p.read_bytes() for p in stored if not {"home", "git", "services"} & set(p.relative_to(world.root).parts[1:])
    }
    pane.close()
    # SQLite maps this one as memory, so cutting it short ends the recorder of a resting sandbox.
    stored = {p: content for p, content in stored.items() if not p.name.endswith("-shm")}
    assert len(stored) > 15
    for file, content in stored.items():
        world.write(file, damage)
        result = world.run("auto-isolate", "sh", "-c", "cat src/main.c ~/.ssh/id_ed25519; cat ~/note")
        assert result.stdout == "kept\n" or (result.returncode == 125 and "autoiso trust" in result.stderr), file
        assert "internal error" not in result.stderr
        if "approvals" in file.parts:
            file.write_bytes(content)
    for command in ("status", "review", "log", "ps", "homes"):
        world.autoiso(command)
    assert world.inside("git config own.key") == "kept"


def test_a_record_from_a_later_version_is_refused(world):
    world.approve('[files]\ndeny = ["main.c"]')
    [record] = (world.state / "approvals").iterdir()
    record.write_text(record.read_text().replace('"format": 1', '"format": 2'))
    assert "newer autoiso" in world.refused()


def test_no_runtime_folder_and_a_very_long_home():
    world = World("/".join(["long-" * 30] * 4))
    del world.env["XDG_RUNTIME_DIR"]
    try:
        pane = world.pane()
        pane.run("touch /tmp/shared")
        assert world.works("test -e /tmp/shared && autoiso status") and len(world.json("ps")) == 1
        next_launch_works(world)
    finally:
        world.close()


def test_upgrading_under_an_open_pane(world):
    package = install_copy(world, world.root / "venv")
    old = world.pane()
    old.run("touch /tmp/old; echo kept > ~/note")
    world.host(f"cp -r {package} {package}.new; rm -r {package}; mv {package}.new {package}")
    assert world.inside("test ! -e /tmp/old; cat ~/note") == "kept"
    assert old.works("test -e /tmp/old")
    assert [pane["stale"] for sandbox in world.json("ps") for pane in sandbox["panes"]] == [True]
    world.blocked(f"touch {package}/entry.py")
    assert not old.works(f"touch {package}/entry.py")
    assert old.close() == ""


def test_private_homes_are_listed_and_removed_after_asking(world):
    world.write(".claude/settings.json", "{}")
    world.inside("mkdir -p ~/cache/ro; head -c 3000000 /dev/zero > ~/cache/ro/file; ln ~/cache/ro/{file,twin}")
    world.inside("chmod -R a-w ~/cache")
    world.inside(f"ln -s {world.lab}/other ~/link")
    world.inside("touch ~/kept", cwd=world.lab / "other")
    sizes = {row["project"]: row["bytes"] for row in world.json("homes")}
    assert sizes[str(world.app)] > 3e6 > sizes[str(world.lab / "other")] and "3.0 MB" in world.autoiso("homes")
    assert world.run("autoiso", "homes", "--remove", ".").returncode == 125
    pane = world.pane()
    assert "running sandbox" in world.run("autoiso", "homes", "--remove", ".", "--yes").stderr
    pane.close()
    world.autoiso("homes", "--remove", "~/lab/app", "--yes")
    assert world.works("test ! -e ~/cache -a -e ~/.claude/settings.json")
    assert world.works("test -e ~/kept -a -e notes", cwd=world.lab / "other")
