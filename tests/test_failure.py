"""Closed on failure. `World.refused` checks that the command did not run."""

import codecs

import pytest
from world import BIN, KEY, is_alive, wait_for


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\n[files]\n# raed\nraed = []", ':4: unknown key "files.raed"\n  Did you mean "read"?'),
        (b"[file]", ':1: unknown key "file"\n  Did you mean "files"?'),
        (b"read = []", '"read" belongs under [files].'),
        (b"[files]\nuse = []", '"use" belongs above the first [table].'),
        (b'[files]\nread = "~/x"', ':2: files.read cannot be "~/x"\n  Give a list of paths'),
        (b'[files]\nread = [\n"a",\n3,\n]', ":4: files.read cannot hold 3"),
        (b'[files]\nread = ["a\\u0000b"]', r'cannot hold "a\x00b"'),
        (b"files = 1", ":1: files must be a table"),
        (b"[env]\nset = { A = 1 }", ":2: env.set cannot hold 1"),
        (b'[env.set]\n"A=B" = ""', ':2: "A=B" is not a variable name'),
        (b"[files]\nread = [\n\n", ":2: is not valid TOML"),
        (b"\n\n[files\n", ":3: is not valid TOML"),
        (b"a = " + b"[" * 5000, "is not valid TOML"),
        (b"\n# caf\xe9", ":2: is not UTF-8 text\n  Save it as UTF-8."),
        ("[files]".encode("utf-16"), "is not UTF-8 text"),
        (b'use = ["nothing"]', ':1: no profile is named "nothing"'),
        (b"#" * (1 << 20) + b"\n", "larger than the limit of 1 MiB"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_a_bad_marker_runs_nothing(world, content, message):
    world.write(world.marker, content)
    shown = world.refused()
    assert message in shown and "lab/.isolate" in shown


@pytest.mark.parametrize("make", ["mkfifo", "mkdir", "ln -s nothing", "ln -s .isolate", "ln -s /dev/zero"])
def test_a_marker_that_is_no_regular_file_runs_nothing(world, make):
    world.host(f"rm .isolate; {make} .isolate", cwd=world.lab)
    assert str(world.marker) in world.refused()


def test_a_marker_as_people_save_it(world):
    world.approve(codecs.BOM_UTF8 + b'\r\n[files]\r\n\r\nread = ["~/.ssh"]  \r\n')
    assert world.inside("cat ~/.ssh/id_ed25519") == KEY


@pytest.mark.parametrize("locale", ["C", "xx_XX.unknown"])
def test_a_marker_names_the_same_files_in_any_locale(world, locale):
    world.env |= {"LC_ALL": locale, "PYTHONUTF8": "0"}
    world.write("lab/app/clé", "secret")
    world.write("données/file", "granted")
    assert "données" in world.approve('[files]\nread = ["~/données"]\ndeny = ["clé"]')
    assert world.inside("cat ~/données/file") == "granted"
    world.blocked("cat clé")


def test_a_bad_user_config_runs_nothing(world):
    world.write(".config/autoiso/config.toml", "frob = 1")
    assert "config.toml:1: unknown key" in world.refused()


def test_a_marker_broken_under_a_running_sandbox_refuses_new_panes(world):
    pane = world.pane()
    world.write(world.marker, "frob = 1")
    assert "unknown key" in world.refused()
    assert not pane.works("cat ~/.ssh/id_ed25519")


def test_without_bubblewrap_nothing_runs(world):
    env = {"PATH": str(BIN)}
    assert "unsupported-platform: bubblewrap (bwrap) is not installed" in world.refused(env=env)
    doctor = world.run("autoiso", "doctor", env=env)
    assert doctor.returncode == 1 and "Install" in doctor.stdout


def stub_bubblewrap(world, script):
    world.write("stubs/bwrap", f"#!/bin/sh\n{script}\n", 0o755)
    world.env["PATH"] = f"{world.home}/stubs:{world.env['PATH']}"


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        ("setting up uid map: Permission denied", "/etc/apparmor.d/bwrap"),
        ("loopback: Failed RTM_NEWADDR: Operation not permitted", "AppArmor"),
        ("No permissions to create new namespace", "max_user_namespaces"),
        ("Cannot mount proc on /newroot/proc: Operation not permitted", "container"),
        ("something new", "something new"),
    ],
)
def test_bubblewraps_errors_are_explained(world, error, advice):
    stub_bubblewrap(world, f"echo 'bwrap: {error}' >&2; exit 1")
    shown = world.refused()
    assert "unsupported-platform" in shown and advice in shown
    assert advice in world.run("autoiso", "doctor").stdout


def test_a_bubblewrap_that_isolates_nothing_is_noticed(world):
    stub_bubblewrap(world, 'while [ "$1" != -- ]; do shift; done; shift; exec "$@"')
    assert "unsupported-platform" in (shown := world.refused()) and "no pid namespace" in shown


def test_a_bubblewrap_that_dies_leaves_no_waiting_child(world):
    stub_bubblewrap(world, f"/bin/sleep 600 & echo $! > {world.root}/child; kill -KILL $$")
    assert "the sandbox did not start" in world.refused()
    wait_for(lambda: not is_alive(int((world.root / "child").read_text())))


def test_really_blocked_user_namespaces(world):
    block = 'echo 0 > /proc/sys/user/max_user_namespaces; exec "$@"'
    world.prefix = ["unshare", "--map-root-user", "sh", "-c", block, "sh"]
    assert "user namespaces are blocked" in world.refused()


def test_wsl1(world):
    stub_bubblewrap(world, "exit 1")
    release = world.write("osrelease", "4.4.0-19041-Microsoft\n")
    pretend = f'mount --bind {release} /proc/sys/kernel/osrelease; exec "$@"'
    world.prefix = ["unshare", "--map-root-user", "--mount", "sh", "-ec", pretend, "sh"]
    assert "unsupported-platform: WSL1" in world.refused()


def test_a_deleted_working_directory(world):
    result = world.run("sh", "-c", "mkdir gone; cd gone; rmdir ../gone; auto-isolate cat ~/.ssh/id_ed25519")
    assert (result.returncode, result.stdout) == (125, "")


def test_doctor_passes_here(world):
    findings = {finding["check"]: finding["result"] for finding in world.json("doctor")}
    assert findings["sandbox"] == findings["bubblewrap"] == "ok"
    assert [row["project"] for row in world.json("homes")] == [None]
