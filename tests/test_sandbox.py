"""What a sandbox sees. `World.blocked` runs each action on the host too, as its control."""

import os
import shutil
import socket
import subprocess
import sys

import pytest
from world import BIN, CHECKOUT, KEY, TOKEN, wait_for


@pytest.mark.parametrize(
    "action",
    [
        "cat ~/.ssh/id_ed25519",
        "cat ~/.config/gh/hosts.yml",
        "cat ../other/notes",
        "printenv API_TOKEN",
        "touch ../new",
        "mv ~/lab/app ~/lab/app2; mv ~/lab/app2 ~/lab/app",
        "mv .git .moved; mv .moved .git",
        "ls ~/.local/state/autoiso/projects",
        "pgrep -f pytes[t]",
    ],
)
def test_out_of_reach(world, action):
    world.blocked(action)


def test_a_write_persists_or_fails(world):
    script = "find / -xdev -maxdepth 1 -writable ! -type l; test ! -w /dev; test ! -w ..; test ! -w /run/autoiso"
    assert set(world.inside(script).split()) == {"/tmp", "/run"}
    world.inside("echo kept > /var/tmp/file; touch /dev/shm/x $XDG_RUNTIME_DIR/x")
    assert world.inside("cat /var/tmp/file") == "kept"


def test_the_private_home_is_per_project(world):
    world.inside("mkdir -p ~/.cache; echo cached > ~/.cache/item")
    assert world.inside("cat ~/.cache/item") == "cached"
    assert not world.works("cat ~/.cache/item", cwd=world.lab / "other")
    assert not (world.home / ".cache").exists()


def test_nothing_is_left_in_the_project_or_the_home(world):
    listing = "find ~ -path ~/.local -prune -o -print | sort; ls ~/.local ~/.local/state"
    (world.home / ".local/state").mkdir(parents=True)
    before = world.host(listing)
    world.inside("true")
    assert world.host(listing).removesuffix("\nautoiso") == before
    world.stop()
    assert world.host("find $XDG_RUNTIME_DIR ! -type d ! -name '*.lock' ! -name '*.cache'") == ""


def test_a_dotfile_that_is_gone_leaves_no_placeholder(world):
    profile = world.write(".bash_profile", "echo old")
    assert world.inside("bash -l -c true") == "old"
    profile.unlink()
    world.write(".profile", "echo new")
    assert world.inside("bash -l -c true") == "new"


def test_a_link_left_in_the_private_home_is_not_followed(world):
    world.inside(f"ln -s /oldroot{world.home}/made-on-host ~/.bash_profile; mkdir ~/work; echo mine > ~/work/file")
    world.write(".bash_profile", "echo host")
    world.approve('[files]\nread = ["~/work"]')
    world.write("work", "a file now")
    assert world.inside("cat ~/.bash_profile ~/work ~/work.moved-*/file") == "echo hosta file nowmine"
    assert not (world.home / "made-on-host").exists()


def test_secrets_are_in_no_command_line_and_no_environment(world):
    world.approve('[env]\npass = ["GRANTED_*"]\nset = { QUIET = "$yes" }')
    pane = world.pane(env={"GRANTED_ONE": "dummy-granted"})
    assert pane.run("echo $GRANTED_ONE $QUIET $ISOLATE_ENV") == f"dummy-granted $yes {world.app}"
    assert TOKEN not in pane.run("cat /proc/*/environ /proc/*/cmdline 2>&1 | tr -c '[:print:]' ' '")
    assert "dummy-granted" not in subprocess.check_output(["ps", "axww"], text=True, errors="replace")
    assert world.inside("echo $GRANTED_ONE", env={"GRANTED_ONE": "second"}) == "second"


@pytest.mark.parametrize("place", ["runtime", "tmp", "abstract"])
def test_host_sockets_are_unreachable(world, place):
    address = {
        "runtime": f"{world.runtime}/bus",
        "tmp": f"{world.root}/docker.sock",
        "abstract": f"\0{world.root}",
    }[place]
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        world.write("lab/app/dial.py", f"import socket; socket.socket(socket.AF_UNIX).connect({address!r})")
        world.blocked("python3 dial.py")


@pytest.mark.parametrize(("name", "warning"), [("docker.sock", "Docker"), ("1_interop", "Windows programs")])
def test_granting_a_socket_that_leads_out_warns(world, name, warning):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{world.root}/{name}")
        listener.listen()
        assert warning in world.approve(f'[files]\nread = ["{world.root}/{name}"]')
        result = world.attempt(f"python3 -c \"import socket; socket.socket(1).connect('{world.root}/{name}')\"")
    assert result.returncode == 0 and warning in result.stderr


PROBE = r"""
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>
static void report(const char *name, long result) { printf("%s=%d ", name, result < 0 ? errno : 0); }
int main(void) {
    /* On a pipe the kernel answers ENOTTY, so EPERM can come only from the filter. */
    static char key = 'x';
    report("sti", syscall(SYS_ioctl, 0, TIOCSTI, &key));
    report("high", syscall(SYS_ioctl, 0, 0x100000000UL | TIOCSTI, &key));
    report("linux", syscall(SYS_ioctl, 0, TIOCLINUX, &key));
    report("keyctl", syscall(SYS_keyctl, 9999));
#ifdef __x86_64__
    report("x32", syscall(0x40000000 | 514, 0, TIOCSTI, &key));
#endif
}
"""


def test_the_filter_denies_terminal_injection_and_the_keyring(world):
    world.write("lab/app/probe.c", PROBE)
    world.host("cc probe.c -o probe")
    inside, outside = ({*run("./probe").split()} for run in (world.inside, world.host))
    assert all(result.endswith("=1") for result in inside), inside
    assert not inside & outside


def test_nothing_is_queued_on_the_terminal(world, terminal):
    inject = "import fcntl, termios\nfor key in 'echo typed\\n': fcntl.ioctl(0, termios.TIOCSTI, key)"
    world.write("lab/app/inject.py", inject)
    shell = terminal("bash")
    shell.expect(r"\[host\]")
    assert "Operation not permitted" in shell.run("isolate python3 inject.py")
    assert "typed\n" not in shell.transcript


def test_debuggers_and_nested_sandboxes_work(world):
    assert world.inside("unshare --user --mount --pid --fork echo nested") == "nested"
    trace = "import ctypes; print(ctypes.CDLL(None).ptrace(0, 0, 0, 0))"
    assert world.inside(f"python3 -c '{trace}'") == "0"


def test_no_capabilities_and_no_writable_sysctls(world):
    assert world.inside("grep CapEff /proc/self/status").endswith("0000000000000000")
    assert not world.works("test -w /proc/sys/kernel/core_pattern")
    assert not world.works("test -r /etc/shadow")
    assert not world.works("chmod 666 /dev/null")
    if os.getuid() == 0:  # Other users cannot do these on the host either.
        world.host("test -w /proc/sys/kernel/core_pattern; test -r /etc/shadow; chmod 666 /dev/null")


def test_grants(world):
    world.write("data/file", "data")
    world.write("lab/shared/file", "shared")
    world.approve('[files]\nread = ["$DATA"]\nwrite = ["shared"]\ndevices = ["/dev/kmsg", "/dev/absent"]')
    world.env["DATA"] = str(world.home / "data")
    assert world.inside("cat ~/data/file; echo more > ../shared/new; test -c /dev/kmsg") == "data"
    assert (world.lab / "shared/new").exists()
    world.blocked("touch ~/data/new")
    assert "$DATA is not set" in world.attempt("true", env={"DATA": ""}).stderr


def test_flags_grant_without_approval(world):
    world.write("data/file", "data")
    result = world.run("isolate", "--read", "../../data", "--write=../other", "sh", "-c",
                       "cat ~/data/file; touch ../other/new; ! touch ~/data/new")  # fmt: skip
    assert (result.returncode, result.stdout) == (0, "data")


@pytest.mark.parametrize("order", [1, -1])
def test_the_more_specific_path_wins_in_any_order(world, order):
    world.write("a/b/c/d/file")
    lines = ['read = ["~/a/b/c", "~/a"]', 'write = ["~/a/b/c/d", "~/a/b"]'][::order]
    world.approve("[files]\n" + "\n".join(lines))
    assert world.inside("cd; for d in a a/b a/b/c a/b/c/d; do test -w $d && echo rw || echo ro; done").split() == [
        "ro", "rw", "ro", "rw",
    ]  # fmt: skip


def test_a_granted_link_works_unless_a_sandbox_could_have_planted_it(world):
    world.write("real/file", "data")
    (world.home / "linked").symlink_to("real")
    (world.lab / "shared/out").mkdir(parents=True)
    world.approve('[files]\nread = ["~/linked", "shared/out"]')
    assert world.inside("cat ~/linked/file") == "data"
    world.host("rmdir ../shared/out; ln -s ~/.ssh ../shared/out")
    assert "could have planted" in world.refused()
    assert world.host("cat ../shared/out/id_ed25519") == KEY


@pytest.mark.parametrize("path", ["/", "/proc/1/root", "/tmp", "/run", "/dev"])
def test_the_sandboxs_own_folders_cannot_be_granted(world, path):
    result = world.run("isolate", "--read", path, "cat", world.home / ".ssh/id_ed25519")
    assert result.returncode != 0 and KEY not in result.stdout


def test_no_grant_reaches_autoisos_state_or_config(world):
    world.approve('[files]\nwrite = ["~", "$XDG_RUNTIME_DIR"]')
    assert world.inside("cat ~/.ssh/id_ed25519") == KEY
    world.blocked("ls ~/.local/state/autoiso/approvals")
    world.blocked("ls $XDG_RUNTIME_DIR/autoiso/tickets")
    world.blocked("touch ~/.config/autoiso/config.toml")
    world.blocked("mv ~/.config ~/.moved; mv ~/.moved ~/.config")
    world.blocked("mv ~/.local ~/.moved; mv ~/.moved ~/.local")


@pytest.mark.parametrize("place", [".local/share/venv", "lab/app/venv"])
def test_autoiso_installed_in_the_home_works_and_is_not_writable(world, place):
    venv = world.home / place
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    [packages] = venv.glob("lib/*/site-packages")
    shutil.copytree(next(BIN.parent.glob("lib/*/site-packages/autoiso")), packages / "autoiso")
    shutil.copy(next(BIN.parent.glob("lib/*/site-packages/mfusepy.py")), packages)
    shutil.copy(CHECKOUT / "bin/auto-isolate", venv / "bin")
    world.env["PATH"] = f"{venv}/bin:/usr/bin:/bin"
    assert world.inside("auto-isolate echo works") == "works"
    world.blocked(f"touch {packages}/autoiso/entry.py")
    world.blocked(f"touch {packages}/new.pth")


def test_a_changed_policy_or_folder_gets_a_new_sandbox_and_old_panes_keep_theirs(world):
    world.write("data/file")
    old = world.pane()
    old.run("touch /tmp/old")
    world.write(world.marker, "# only a comment\n")
    assert world.works("test -e /tmp/old")
    world.approve('[files]\nread = ["~/data"]\n[env]\nset = { NEW = "1" }')
    new = world.pane()
    assert new.works("test -e ~/data/file -a ! -e /tmp/old") and not old.works("printenv NEW")
    world.host("mv app was-app; git init -q app; touch app/fresh", cwd=world.lab)
    assert world.works("test -e fresh")


def test_background_jobs_live_until_the_projects_last_pane_closes(world):
    old = world.pane()
    old.run("(sleep 999 >/dev/null 2>&1 &)")
    new = world.pane("--read", "/usr")
    old.close()
    assert len(world.sandboxes()) == 2
    new.close()
    wait_for(lambda: not world.sandboxes())


def test_ssh_accepts_an_include_that_root_owns(world):
    """Inside, root's files look like nobody's. Here they do outside too, which is the control."""
    config = world.write("ssh_config", "Include /etc/ssh/ssh_config.d/*.conf\n")
    comments = "/etc/ld.so.conf"  # root's; its one line is an `include`, which ssh reads too
    user = ["--unshare-user", "--dev-bind", "/", "/", "--tmpfs", "/etc/ssh", "--ro-bind", config, "/etc/ssh/ssh_config"]
    world.prefix = ["bwrap", *map(str, user), "--ro-bind", comments, "/etc/ssh/ssh_config.d/a.conf"]
    world.prefix += ["--tmpfs", "/etc/ld.so.conf.d", "--ro-bind", str(world.passwd()), "/etc/passwd"]
    options = "ssh -G example.test"
    assert "hostname example.test" in world.inside(options)
    assert ("Bad owner" in world.run("sh", "-c", options).stderr) == (os.getuid() != 0)
