import json
import re

import pytest
from world import wait_for


def inside_json(world, command, **options):
    return json.loads(world.inside(f"autoiso {command} --json", **options))


def test_status_on_both_sides(world):
    assert world.autoiso("status", cwd=world.home) == "NOT isolated: no .isolate marks this folder\n"
    world.write("lab/app/.isolate", '[files]\nread = ["~/.ssh"]\ndeny = [".env"]')
    for found, isolated in ((world.json("status"), False), (inside_json(world, "status"), True)):
        assert (found["isolated"], found["project"], found["stale"]) == (isolated, str(world.app), False)
        assert [marker["trust"] for marker in found["markers"]] == [
            "needs no approval",
            "changes wait for `autoiso trust`",
        ]
        policy = {row["permission"]: row["origin"] for row in found["policy"]}
        assert policy["deny .env"] == f"{world.app}/.isolate:3" and f"read {world.home}/.ssh" not in policy
    world.autoiso("trust", "--yes")
    assert re.search(
        r"(?s)^Isolated.*app/.isolate +approved.*read ~/.ssh +~/lab/app/.isolate:2", world.inside("autoiso status")
    )


def test_an_edit_leaves_the_old_policy_and_says_that_a_restart_is_needed(world):
    world.write("lab/app/.env", "secret")
    old = world.pane()
    world.write(world.marker, '[files]\ndeny = [".env"]')
    assert old.run("cat .env") == "secret" and "autoiso restart" in old.run("autoiso status")
    world.pane()
    assert sorted(pane["stale"] for sandbox in world.json("ps") for pane in sandbox["panes"]) == [False, True]
    assert re.search(r"~/lab/app +\d+ .* pid \d+ +bash +stale", world.autoiso("ps")) and world.json("status")["stale"]


def test_status_names_the_source_of_ghs_token_and_not_its_value(world):
    world.host("git remote add origin git@example.test:me/app.git")
    assert world.json("status")["gh_tokens"] == {"example.test": "gh's login"}
    shown = world.autoiso("status", env={"GH_ENTERPRISE_TOKEN": "dummy-other"})
    assert "$GH_ENTERPRISE_TOKEN" in shown and "dummy" not in shown


def test_status_says_what_is_weaker_here(world, net):
    world.write(world.marker, "[network]\nlocal = false")
    assert "proxy" not in world.autoiso("status")
    net.admin("mount -t tmpfs none /dev/net")
    assert "without /dev/net/tun" in world.autoiso("status")


POLICY = """[files]
read = ["~/data"]
deny = [
    ".env",
]
protect = ["app/src"]
[network]
internet = ["*.example.test"]
local = [5432]
"""


@pytest.mark.parametrize(
    ("target", "verdict", "origin", "change"),
    [
        ("./new", "writable", "the project", "autoiso deny ~/lab/app/new"),
        ("src/.env", "denied", "~/lab/.isolate:4", "autoiso edit"),
        ("src/main.c", "read-only", "~/lab/.isolate:6", "autoiso edit"),
        ("~/data/file", "read-only", "~/lab/.isolate:2", "autoiso allow --write ~/data/file"),
        ("../other/notes", "hidden", "not granted", "autoiso allow ~/lab/other/notes"),
        ("~/.ssh", "private", "the private home", "autoiso allow ~/.ssh"),
        ("/usr/bin", "read-only", "system", ""),
        ("a.example.test", "allowed", "~/lab/.isolate:8", "autoiso edit"),
        ("other.test", "refused", "~/lab/.isolate:8", "autoiso allow other.test"),
        ("localhost:5432", "allowed", "~/lab/.isolate:9", "autoiso edit"),
        ("192.168.1.1", "refused", "~/lab/.isolate:9", "autoiso edit"),
    ],
)
def test_explain_on_both_sides(world, target, verdict, origin, change):
    world.offline()
    world.write("data/file")
    world.approve(POLICY)
    found = world.json("explain", target)
    assert origin in world.autoiso("explain", target)
    origin, change = (text.replace("~", str(world.home)) for text in (origin, change))
    assert found["verdict"].startswith(verdict) and found["decided_by"] == origin and found["change"].startswith(change)
    assert inside_json(world, f"explain {target}") == found


def test_explain_prints_the_plan_that_launches(world):
    world.write(".npmrc", "_authToken=dummy-token")
    planned = world.json("explain")
    points = {line.split()[4] for line in world.inside("cat /proc/self/mountinfo").splitlines()}
    assert {mount["path"] for mount in planned["mounts"] if mount["kind"] != "link"} <= points
    launched = inside_json(world, "explain")
    assert [mount["path"] for mount in launched["mounts"]] == [mount["path"] for mount in planned["mounts"]]
    assert re.search(r"\n +~/lab/app +writable +the project", world.autoiso("explain"))


def test_json_has_whole_paths(world):
    world.write("data/file")
    world.approve('[files]\nread = ["~/data"]\ndeny = ["~/data/key", "app/*.pem"]')
    world.pane().run("touch .envrc; autoiso off || true")
    for command in ("status", "explain", "explain ../../data/key", "ps", "homes", "review", "requests", "log"):
        assert "~" not in world.autoiso(*command.split(), "--json"), command
    assert "~" not in world.inside("autoiso status --json; autoiso explain --json")
    assert "read ~/data" in world.autoiso("status")


def test_colour_only_on_a_terminal_and_never_with_no_color(world):
    def shown(**env):
        return world.run("script", "-qec", "autoiso status", "/dev/null", env=env).stdout

    assert "\x1b[" in shown() and "\x1b" not in shown(NO_COLOR="1") + world.autoiso("status")


def test_the_segment_shows_stale_and_back(world, tmux):
    pane = tmux.start().prompt()
    pane.expect_label("isolated")
    world.write("lab/app/.isolate", '[files]\ndeny = ["x"]')
    tmux.expect_status("isolated: stale")
    (world.app / ".isolate").unlink()
    pane.expect_label("isolated")
    world.write(".config/autoiso/config.toml", '[env]\npass = ["X"]')
    pane.expect_label("stale")
    wait_for(lambda: f" {pane.id} " in world.autoiso("ps"))


def test_explain_names_a_database_that_a_sandbox_would_start_twice(world):
    world.write("lab/app/db/postmaster.pid", "1")
    assert "PostgreSQL" in world.autoiso("explain", "db") and "caveat" not in world.json("explain", "src")
