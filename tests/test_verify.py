"""`autoiso verify` passes, and fails row by row on copies of autoiso with one guard cut out."""

import json

import pytest
from test_failure import stub_bubblewrap
from world import install_changed


def results(world, **options):
    result = world.run("autoiso", "verify", "--json", **options)
    rows = {row["check"]: row["result"] for row in json.loads(result.stdout)}
    assert result.returncode == ("failed" in rows.values())
    return rows, result.stdout


def test_every_row_passes_and_nothing_is_left(world):
    world.write("lab/app/.env")
    world.write(world.marker, '[files]\ndeny = ["app/.env"]')
    (world.root / "tmp").mkdir()
    rows, shown = results(world, env={"TMPDIR": str(world.root / "tmp")})
    assert set(rows.values()) == {"passed"} and len(rows) == 18, shown
    assert not list((world.root / "tmp").iterdir())
    shown = world.autoiso("verify", cwd=world.home)
    assert "18/18" in shown and "not testable  this project's mounts     no marker covers this folder" in shown


def test_every_row_fails_with_a_pass_through_bubblewrap(world):
    stub_bubblewrap(world, 'while [ "$1" != -- ]; do shift; done; shift; exec "$@"')
    rows, shown = results(world)
    assert set(rows.values()) == {"failed"}, shown


CUTS = {
    "new panes inherit": ("plan/home.py", 'f"{paths.project_dir(owner_of(location))}/home"', "paths.home()"),
    "restart applies a change": ("launcher/session.py", "if self.restartable:", "if False:"),
    "read-only": ("plan/grants.py", "Access.READ: Kind.READ_ONLY", "Access.READ: Kind.WRITABLE"),
    "denied": ("guard/masks.py", "(HIDE, self.mounter.mask)", "(HIDE, len)"),
    "failing closed": ("policy/evaluate.py", 'parse(content or b"", path)', "[]"),
    "environment": ("launcher/environment.py", "env |= ticket.env_set", "env |= host | ticket.env_set"),
    "host processes": (
        "bubblewrap/arguments.py",
        "    # These become read-only last",
        '    words += ["--bind", "/proc", "/proc"]\n    #',
    ),
    "host sockets": ("keeper/sandbox.py", "landlock.scope_abstract_sockets()", "pass"),
    "terminal injection": ("linux/seccomp.py", "(termios.TIOCSTI, _TIOCLINUX)", "()"),
    "git planting": ("guard/guard.py", "self._start_watching_git()", "pass"),
    "undo": ("checkpoints/restoring.py", "self._put(self._real(change.path), change.before)", "pass"),
    "this project's mounts": ("bubblewrap/arguments.py", 'words += ["--remount-ro", path]', "pass"),
    "internet": (
        "services/network/gateway.py",
        "internet=verdicts[policy.internet.value is True]",
        'internet="accept"',
    ),
    "local network": ("plan/network_needs.py", " or policy.local.value is not True", ""),
    "host services": ("services/network/first_packets.py", "if verdict is Verdict.ALLOWED or", "if True or"),
    "API keys": ("policy/model.py", "[key].value", "[key].value or Consent(2 * (key is Key.ALL_KEYS))"),
    "git credentials": ("policy/model.py", "[key].value", "[key].value or Consent(2 * (key is Key.GIT))"),
    "gh credentials": ("policy/model.py", "[key].value", "[key].value or Consent(2 * (key is Key.GH))"),
}


@pytest.mark.parametrize("row", CUTS)
def test_a_row_fails_without_its_guard(world, row):
    install_changed(world, *CUTS[row])
    rows, shown = results(world)
    reason = next(each["reason"] for each in json.loads(shown) if each["check"] == row)
    assert rows[row] == "failed" and "no sandbox started" not in reason, shown
    assert list(rows.values()).count("passed") >= 10, shown
