"""What a release stored opens whole. The release's own code, from git's history, writes it."""

from world import FORMAT_1, KEY, install_release, wait_for


def test_what_the_first_release_stored_opens_whole(world):
    path = world.env["PATH"]
    install_release(world, FORMAT_1)
    assert world.run("autoiso", "--version").returncode
    world.write("lab/app/.env", "secret")
    world.approve('[files]\nread = ["~/.ssh"]\ndeny = [".env"]\n[env]\nset = { A = "approved" }')
    world.write(world.marker, '[files]\nread = ["~/.ssh"]\n[env]\nset = { A = "approved" }')
    world.approve("args+=(--setenv B script)\n", world.lab / "other/.isolate")
    world.write(world.marker, '[files]\nread = ["~/.ssh"]\ndeny = [".env"]\n[env]\nset = { A = "approved" }')
    world.write(".claude/settings.json", '{"model": "host"}')
    world.inside("""echo '{"mine": 1}' > ~/.claude/settings.json""")
    world.host("git worktree add -q ../tree")
    world.inside("echo own > ~/note", cwd=world.lab / "tree")
    world.inside("echo home > ~/note; echo tmp > /var/tmp/note; git config own.key config")
    world.inside("printf '#!/bin/sh\\necho hook\\n' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit")
    world.inside("git init -q new; git -C new config core.fsmonitor accepted; touch .envrc")
    world.write(world.marker, '[files]\nread = ["~/.ssh"]\n[env]\nset = { A = "approved" }')
    [setting] = [item for item in world.json("review") if "fsmonitor" in str(item["diff"])]
    world.autoiso("review", "--accept", setting["id"])
    world.autoiso("off", "--yes", cwd=world.repository(world.lab / "off"))
    reviews, homes = world.json("review"), [row["home"] for row in world.json("homes")]
    wait_for(lambda: not world.processes("autoiso-guard"))

    world.env["PATH"] = path
    assert world.json("review") == reviews != [] and [row["home"] for row in world.json("homes")] == homes
    shown = world.inside("cat ~/note /var/tmp/note; git config own.key; .git/hooks/pre-commit; echo $A; cat ~/.ssh/id*")
    assert shown.split() == ["home", "tmp", "config", "hook", "approved", KEY]
    world.blocked("cat .env")
    assert world.inside("cat ~/note; git config user.name", cwd=world.lab / "tree").split() == ["own", "Test"]
    assert "mine" in world.inside("cat ~/.claude/settings.json")
    assert world.inside("echo $B", cwd=world.lab / "other") == "script"
    assert world.inside("echo ${ISOLATE_ENV-host}", cwd=world.lab / "off") == "host"
    assert world.host("git -C new config core.fsmonitor") == "accepted" and world.json("review") == reviews
