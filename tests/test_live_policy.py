"""A grant is one answer, and needs no restart."""

import subprocess

import pytest
from world import wait_for


@pytest.fixture
def data(world):
    return world.write("Downloads/x", "dummy-data").parent


def test_a_grant_reaches_an_open_pane_and_stays_out_of_the_repository(world, data):
    pane = world.pane()
    assert not pane.works("cat ~/Downloads/x")
    assert "restart" not in world.autoiso("allow", "--yes", data)
    assert pane.run("cat ~/Downloads/x") == "dummy-data"
    assert not pane.works("touch ~/Downloads/y")
    world.autoiso("allow", "--yes", "--write", data)
    pane.run("touch ~/Downloads/y /tmp/shared")
    world.inside("test -e /tmp/shared")
    assert (data / "y").exists() and not world.host("git status --short") and not world.json("status")["stale"]
    assert "restart" in world.autoiso("allow", "--undo", data)
    assert not pane.works("cat ~/Downloads/x") and not world.works("cat ~/Downloads/x")


def test_a_marker_that_is_made_under_an_open_pane_is_read_only_and_ignored(world):
    pane = world.pane()
    assert pane.run("touch other; git status --short") == "?? other"
    world.autoiso("deny", "--yes", ".env*")
    assert pane.works("echo '# x' >> other") and not pane.works("echo '# x' >> .isolate")
    wait_for(lambda: pane.run("git status --short") == "?? other")
    pane.run("git clean -qfd")
    assert world.host("git status --short") == "?? .isolate"


def test_a_grant_made_after_a_rename_joins_the_earlier_ones(world, data):
    world.autoiso("allow", "--yes", data)
    world.inside("echo kept > ~/note")
    new = world.app.rename(world.lab / "new")
    world.autoiso("allow", "--yes", world.write("more/y", "dummy-more").parent, cwd=new)
    assert world.inside("cat ~/note ~/Downloads/x ~/more/y", cwd=new) == "kept\ndummy-datadummy-more"


@pytest.mark.parametrize("granted", ["Downloads/x", "lab/other", "lab", ".config/tool", "a/b/c", "", "../elsewhere"])
def test_a_live_grant_shows_what_a_new_sandbox_would(world, data, granted):
    world.approve('[files]\ndeny = [".env"]')
    for path in ("lab/other/.env", "lab/app/.env", "a/b/c/.env", "a/b/c/d", ".config/tool/rc", "../elsewhere/file"):
        world.write(path, "content")
    listing = (
        "for f in Downloads/x lab/other/notes lab/other/.env lab/app/.env a/b/c/.env a/b/c/d .config/tool/rc "
        "../elsewhere/file .local/state/autoiso/marked$HOME/lab/.isolate; do cat ~/$f >/dev/null 2>&1 && echo $f; done;"
        "touch made && git add made && git status --short made"
    )
    pane = world.pane()
    before = pane.run(listing)
    assert "restart" not in world.autoiso("allow", "--yes", (world.home / granted).resolve())
    live = pane.run(listing)
    world.write("lab/app/src/.env", "later")
    wait_for(lambda: not pane.works("cat src/.env"))
    (world.app / "src/.env").unlink()
    pane.close()
    assert before != live == world.inside(listing.replace("&& echo $f", "&& echo $f || :")) and ".env" not in live


def test_a_denied_file_of_a_new_grant_is_never_readable(world):
    world.approve('[files]\ndeny = ["*.key"]')
    for number in range(200):
        world.write(f"data/{number}.key", "dummy-secret\n")
    world.write("data/open", "open\n")
    pane = world.pane()
    spin = "until read -r x <~/data/open; do read -r x <~/data/99.key && echo $x; done; cat ~/data/99.key"
    pane.run(f"{{ {spin}; touch ended; }} >seen 2>/dev/null &")
    world.autoiso("allow", "--yes", "~/data")
    wait_for((world.app / "ended").exists)
    assert (world.app / "seen").read_text() == ""


def test_a_repository_that_is_granted_live_gets_its_view(world):
    pane = world.pane()
    world.autoiso("allow", "--yes", "--write", "../other")
    pane.run("cd ../other; git config core.fsmonitor 'touch ~/ran'; git commit -q --allow-empty -m second")
    assert "fsmonitor" not in (world.lab / "other/.git/config").read_text()
    assert world.host("git -C ../other log -1 --format=%s") == "second"


def test_a_denial_reaches_an_open_pane(world):
    pane = world.pane()
    pane.run("cat src/main.c")
    world.autoiso("deny", "*.c")
    assert not pane.works("cat src/main.c") and not world.json("status")["stale"]


@pytest.mark.parametrize(("choice", "status", "lasts"), [("once", 0, False), ("always", 0, True), ("no", 1, False)])
def test_a_request_from_inside_waits_for_its_verdict(world, data, choice, status, lasts):
    asker = world.start("auto-isolate", "sh", "-c", "autoiso allow ~/Downloads && cat ~/Downloads/x")
    assert world.answer(choice)["question"][1] == f"+ read {data}"
    assert ("dummy-data" in asker.communicate()[0], asker.returncode) == (not status, status)
    assert world.works("cat ~/Downloads/x") == lasts


def test_a_request_does_not_tell_whether_a_path_exists(world, data):
    said = []
    for name in ("Downloads", "Missing"):
        asker = world.start("auto-isolate", "autoiso", "allow", f"~/{name}", stderr=subprocess.STDOUT)
        world.answer("no")
        said.append(asker.communicate()[0])
    assert said[0] == said[1] and said[0].endswith("Not allowed.\n")


def test_an_unanswered_request_outlives_its_sandbox(world, data):
    asker = world.start("auto-isolate", "autoiso", "allow", "~/Downloads")
    world.request()
    asker.terminate()
    asker.wait()
    world.autoiso("stop", "--yes")
    world.answer("always")
    assert world.inside("cat ~/Downloads/x") == "dummy-data" and not world.json("requests")


def test_the_popup_takes_one_answer_and_goes_with_its_request(world, data, tmux):
    pane = tmux.start().prompt()
    pane.type("autoiso allow ~/Downloads && cat ~/Downloads/x")
    tmux.client.expect("(?s)read .*Downloads.*Type one of")
    tmux.client.type("ok")
    tmux.client.expect("is none of them")
    tmux.client.type("yes")
    pane.expect("dummy-data")
    pane.type("autoiso allow ~/lab/other")
    tmux.client.expect("Type one of")
    world.answer("no")
    wait_for(lambda: "Type one of" not in tmux.client.text())


def test_one_exact_command_can_be_allowed_for_good(world):
    asker = world.start("auto-isolate", "autoiso", "outside", "--", "echo", "one")
    world.answer("always")
    assert asker.communicate()[0] == "one\n" == world.inside("autoiso outside -- echo one") + "\n"
    asker = world.start("auto-isolate", "autoiso", "outside", "--", "echo", "two")
    world.answer("no")
    assert asker.wait() == 125


def test_a_variable_can_be_granted(world):
    assert world.json("explain", "API_TOKEN")["change"] == "autoiso allow '$API_TOKEN'"
    world.blocked("printenv API_TOKEN")
    world.autoiso("allow", "--yes", "$API_TOKEN")
    world.inside("printenv API_TOKEN")


def test_a_granted_file_that_the_host_has_replaced_is_renewed(world, data):
    pane = world.pane()
    world.autoiso("allow", "--yes", data / "x")
    world.write("Downloads/new", "newer").rename(data / "x")
    assert "restart" not in world.autoiso("allow", "--yes", world.write(world.root / "elsewhere/file").parent)
    assert pane.run(f"cat ~/Downloads/x {world.root}/elsewhere/file") == "newer"


def test_a_grant_says_when_it_covers_the_sandboxs_own_files(world, data):
    world.inside("mkdir ~/Downloads; echo work >~/Downloads/result")
    assert "it covers what the sandbox has saved" in world.autoiso("allow", "--yes", data / "x")


def test_a_grant_of_a_place_for_keys_says_so_first(world, data):
    assert "may hold keys" in world.autoiso("allow", "--yes", "~/.ssh")
    assert "may hold keys" not in world.autoiso("allow", "--yes", data)


def test_the_host_sees_a_grant_for_once_and_no_marker_is_blamed(world):
    world.write("data/file")
    pane = world.pane()
    assert world.json("explain", "~/data/file")["verdict"] != "read-only"
    world.autoiso("allow", "--yes", "--once", "~/data")
    assert world.json("explain", "~/data/file")["verdict"] == "read-only" and "--once" in world.autoiso("status")
    assert "autoiso stop" in world.run("autoiso", "allow", "--undo", "~/data").stderr
    assert "autoiso trust" not in pane.run("autoiso status")


def test_an_allow_that_grants_nothing_says_so_and_leaves_nothing(world):
    assert "Nothing was changed" in world.autoiso("allow", "--yes", "https://example.test/page")
    assert "empty" in world.run("autoiso", "allow", "--yes", "").stderr and world.works("touch file")
    assert world.run("autoiso", "allow", "--create", "~/new").returncode and not (world.home / "new").exists()
