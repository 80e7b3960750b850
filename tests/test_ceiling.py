"""The administrator's policy, laid over /etc in a mount namespace of the test's own."""

import os

import pytest
from world import KEY


@pytest.fixture
def ceiling(world):
    policy = world.write(world.root / "etc/autoiso/policy.toml")
    mount = f"mount -t overlay -o lowerdir={world.root}/etc:/etc none /etc"

    def lay(text):
        world.write(policy, text)
        user = f"unshare --map-user={os.getuid() or 1234} --map-group={os.getgid() or 1234}"
        world.prefix = [
            "unshare",
            "--map-root-user",
            "--mount",
            "--net",
            "sh",
            "-ec",
            f'{mount}; exec {user} "$@"',
            "sh",
        ]
        return policy

    return lay


def test_it_caps_every_layer_and_status_shows_both(world, ceiling):
    for path in ("data/file", "out/file", "tool/file", "lab/app/key.pem"):
        world.write(path, "content")
    world.write(".config/autoiso/config.toml", '[env]\npass = ["API_TOKEN", "RUST_LOG"]\n[home]\ntools = ["~/tool"]')
    world.approve('[files]\nread = ["~/.ssh"]\nwrite = ["~/data", "~/out"]\n[credentials]\ngit = true')
    actions = ["cat ~/.ssh/id_ed25519", "touch ~/data/new", "cat key.pem", "printenv API_TOKEN", "cat ~/tool/file"]
    assert all(map(world.works, actions))
    ceiling("""[files]\nread = ["~/data"]\nwrite = ["~/out"]\ndeny = ["*.pem"]\n[env]\npass = ["RUST_*"]
        [network]\ninternet = ["*.corp.test"]\n[credentials]\ngit = "ask" """)
    assert not any(map(world.works, actions))
    assert world.works("cat ~/data/file; touch ~/out/new; printenv RUST_LOG", env={"RUST_LOG": "1"})
    assert world.run("isolate", "--read", world.home / ".ssh", "cat", world.home / ".ssh/id_ed25519").stdout == ""
    rows = {row["permission"]: (row["requested"], row["effective"]) for row in world.json("status")["policy"]}
    assert rows["credential git: on"] == rows[f"write {world.home}/data"] == rows["internet: on"] == (True, False)
    assert rows["credential git: ask"] == rows["internet *.corp.test"] == (False, True)
    assert "Requested, but capped" in world.autoiso("status")
    assert world.json("explain", "other.test")["change"] == "ask the administrator"
    assert "does not allow that" in world.run("autoiso", "allow", "--yes", "other.test").stderr


def test_it_can_require_isolation_without_a_marker(world, ceiling, terminal):
    work = world.write("work/file").parent
    world.autoiso("setup", "--yes", "--shell", "bash")
    world.autoiso("off", "--yes")
    assert world.inside("cat ~/.ssh/id_ed25519", cwd=work) == world.inside("cat ~/.ssh/id_ed25519") == KEY
    ceiling('require = ["~/work", "~/lab"]')
    assert world.blocked("cat ~/.ssh/id_ed25519", cwd=work).stderr.startswith("cat:")
    world.blocked("cat ~/.ssh/id_ed25519")
    assert "requires isolation" in world.run("autoiso", "off", "--yes", cwd=work).stderr
    shell = terminal("bash", cwd=world.home)
    shell.expect(r"\[host\]")
    shell.type("cd work")
    shell.expect(r"\[isolated\]work")


def test_a_new_ceiling_on_hosts_gets_a_new_sandbox(world, ceiling):
    world.write(world.marker, '[network]\ninternet = ["a.test"]')
    ceiling('[network]\ninternet = ["a.test", "b.test"]')
    old = world.pane()
    assert "autoiso allow b.test" in world.inside("autoiso explain b.test")
    ceiling('[network]\ninternet = ["a.test"]')
    assert "ask the administrator" in world.inside("autoiso explain b.test")
    assert "autoiso allow b.test" in old.run("autoiso explain b.test")


@pytest.mark.parametrize(
    ("kind", "command"),
    [
        ("window", "autoiso bypass"),
        ("off", "autoiso off --yes"),
        ("pane", "autoiso off --pane"),
        ("outside", "auto-isolate timeout 1 autoiso outside -- true"),
    ],
)
def test_it_can_forbid_each_kind_of_bypass(world, ceiling, kind, command):
    ceiling(f"[bypass]\n{kind} = false")
    result = world.run("sh", "-c", command)
    assert result.returncode == 125 and "policy.toml forbids" in result.stderr
    ceiling(f"[bypass]\n{kind} = true")
    assert world.run("sh", "-c", command).returncode in (0, 124)


@pytest.mark.parametrize("fault", ["not toml", "requier = []", "[bypass]\nwindows = false", "unreadable"])
def test_one_that_cannot_be_read_fails_closed(world, ceiling, fault):
    policy = ceiling(fault)
    if fault == "unreadable":
        policy.unlink()
        policy.mkdir()
    for folder in (world.app, world.home):
        assert "/etc/autoiso/policy.toml" in world.refused(cwd=folder)
    assert world.run("autoiso", "bypass").returncode == 125
