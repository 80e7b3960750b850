"""A helper process that crashes is seen, and one that is stopped holds nothing up."""

import os
import signal

import pytest
from world import KEY, install_changed, install_copy, is_alive, wait_for

BOMB = "raise ValueError('planted fault')"
CRASHES = {
    "keeper": ("keeper/keeper.py", "        self._admit(first)", f"        {BOMB}"),
    "guard": ("guard/guard.py", "        self.search.start()", f"        {BOMB}"),
    "network": ("services/network/helper.py", "    adopted: list[str] = []", f"    {BOMB}"),
    "spawner": ("inside/spawner.py", "        for fd in fds:", f"        {BOMB}\n        for fd in fds:"),
    "monitor": ("inside/monitor.py", "    os.umask(job.umask)", f"    {BOMB}"),
    "keeper's connection": ("services/control/server.py", "    client = Channel(connection)", f"    {BOMB}"),
}


@pytest.mark.parametrize("helper", CRASHES)
def test_a_crash_is_shown_by_doctor_and_log(world, helper):
    world.offline()
    world.write(world.marker, "[network]\ninternet = false\nlocal = false")
    assert world.works("autoiso status") and not world.crashes()
    world.settle()
    path = world.env["PATH"]
    install_changed(world, *CRASHES[helper])
    world.may_crash = True
    result = world.run("auto-isolate", "sh", "-c", "autoiso status && cat ~/.ssh/id_ed25519")
    assert result.returncode and KEY not in result.stdout
    wait_for(world.crashes)
    world.env["PATH"] = path
    shown = world.autoiso("log")
    assert f"autoiso-{helper}" in shown and "ValueError: planted fault" in shown and CRASHES[helper][0] in shown
    doctor = world.run("autoiso", "doctor")
    assert doctor.returncode == 1 and "planted fault" in doctor.stdout


def test_a_crash_fails_any_test(world):
    world.write(world.state / "crashes/1.json", '{"traceback": "planted fault"}')
    with pytest.raises(AssertionError, match="planted fault"):
        world.close()


def stop(world, title):
    [pid] = world.processes(title)
    os.kill(pid, signal.SIGSTOP)
    return pid


def test_a_stopped_keeper_holds_nothing_up(world, tmux):
    tmux.start().prompt()
    [keeper] = world.processes("autoiso-keeper")
    other = world.pane(cwd=world.lab / "other")
    tmux.press("E").prompt("host", "app").type("exit")
    os.kill(keeper, signal.SIGSTOP)
    assert "does not answer" in world.autoiso("ps") and "autoiso stop" in world.refused()
    assert world.json("requests") == [] and world.json("status")["project"] == str(world.app)
    wait_for(lambda: len(tmux.server.panes) == 1)
    tmux.press("E").prompt("host", "~").expect("could not be checked")
    world.autoiso("stop", "--yes")
    assert not is_alive(keeper) and world.works("true") and other.works("true")


def test_a_stopped_guard_is_replaced(world):
    world.write(world.marker, '[files]\ndeny = [".env"]')
    pane = world.pane()
    guard = stop(world, "autoiso-guard")
    world.write("lab/app/.env", "secret")
    wait_for(lambda: not is_alive(guard) and not pane.works("cat .env"))
    world.blocked("cat .env")
    assert "was replaced" in world.autoiso("log")


def test_a_stopped_spawner_refuses_a_launch_and_a_killed_one_is_logged(world):
    assert world.pane().works("true")
    [sandbox] = world.json("ps")
    os.kill(spawner := sandbox["pid"], signal.SIGSTOP)
    assert "does not answer" in world.refused()
    os.kill(spawner, signal.SIGKILL)
    wait_for(lambda: "autoiso-spawner" in world.autoiso("log"))


def test_a_killed_keeper_is_logged_and_fails_a_restart(world):
    assert world.pane().works("true")
    [keeper] = world.processes("autoiso-keeper")
    os.kill(keeper, signal.SIGKILL)
    wait_for(lambda: "autoiso-keeper" in world.autoiso("log"))
    restart = world.run("autoiso", "restart", "--yes")
    assert restart.returncode and "no pane was restarted" in restart.stderr


def test_the_last_sweep_is_made_though_the_guard_is_stopped(world):
    pane = world.pane()
    stop(world, "autoiso-guard")
    pane.run("touch .envrc")
    assert "autoiso review" in pane.close()


def test_a_stopped_network_helper_closes_the_network(world, net):
    world.approve("[network]\nlocal = [7000]")
    pane = world.pane()
    assert pane.works("curl -sf site.test")
    helper = stop(world, "autoiso-network")
    world.autoiso("log")  # This has the helper read the firewall's refusals.
    wait_for(lambda: not is_alive(helper) and not pane.works("curl -sfm1 203.0.113.10"))


@pytest.mark.parametrize("folder", [".husky", ".git/hooks", "src", "~", "/var/tmp"])
def test_a_very_deep_tree_or_chain_of_links_stops_nothing(world, folder):
    deep = "import os\nfor n in range(1200): os.symlink(str(n + 1), str(n))\n"
    deep += "for _ in range(2500): os.mkdir('a'); os.chdir('a')"
    world.write("lab/app/deep.py", deep)
    world.write(world.marker, '[files]\ndeny = ["*.pem"]')
    world.inside(f"ln -s {folder}/0 .envrc; mkdir -p {folder}; cd {folder}; python3 ~/lab/app/deep.py || true")
    world.inside(f"test -d {folder}/{'a/' * 1100}")
    assert world.works("true")
    for command in ("review", "status", "homes", "homes --remove . --yes"):
        world.settle()
        world.autoiso(*command.split())


@pytest.mark.parametrize("finders", ["[]", "sys.meta_path"])
def test_the_guard_can_import_nothing_while_it_sees_the_sandboxs_files(world, finders):
    world.may_crash = True
    source = install_copy(world, world.root / "venv") / "guard/mounter.py"
    changed = source.read_text().replace("= sys.meta_path, []", f"= sys.meta_path, {finders}")
    source.write_text(changed.replace("assert dev is not None", "import colorsys"))
    assert world.run("auto-isolate", "true").returncode == (125 if finders == "[]" else 0)
    assert ("colorsys" in "".join(world.crashes())) == (finders == "[]")
