import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from screens import PROMPT
from world import BIN, KEY, wait_for

import autoiso


@pytest.mark.parametrize("marked", [True, False])
@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["true"], 0),
        (["sh", "-c", "exit 42"], 42),
        (["no-such-program"], 127),
        (["./no-such-program"], 127),
        (["/etc/passwd"], 126),
        (["/usr"], 126),
        (["--", "sh", "-c", "exit 125"], 125),
    ],
)
def test_exit_status(world, marked, command, status):
    assert world.run("auto-isolate", *command, cwd=world.app if marked else world.home).returncode == status


def test_death_by_signal_is_128_plus_n(world):
    assert world.run("isolate", "sh", "-c", "kill -9 $$").returncode == 137


@pytest.mark.parametrize("arguments", [["--frob"], ["--read"], ["--use", "no-such-profile", "true"]])
def test_bad_options_are_refused(world, arguments):
    result = world.run("isolate", *arguments)
    assert result.returncode == 125 and result.stderr.startswith("autoiso: ")


def test_pipes_and_arguments_pass_unchanged(world):
    script = r"""head -c 3000000 /dev/urandom > /dev/shm/x.$$; trap 'rm /dev/shm/x.$$' EXIT
    cat /dev/shm/x.$$ | isolate cat | cmp - /dev/shm/x.$$
    isolate cat < /dev/shm/x.$$ | cmp - /dev/shm/x.$$
    isolate printf '[%s]' '' 'a b' $'\xff\n' --help | od -An -c | tr -d ' \n'
    isolate sh -c 'echo out; echo err >&2' 2>&1 >/dev/null
    isolate yes | head -1; echo "${PIPESTATUS[0]}"
    isolate true <&- >&- 2>&-"""
    assert world.host(script).split() == [r"[][ab][377\n][--help]err", "y", "141"]


def test_a_file_on_stdin_cannot_be_reopened_for_writing(world):
    file = world.write("notes", "one\ntwo\n")
    assert world.host("{ isolate sh -c 'read line; echo $line'; cat; } < ~/notes") == "one\ntwo"
    world.host("isolate sh -c 'echo lost > /proc/self/fd/0' < ~/notes")
    assert file.read_text() == "one\ntwo\n"
    world.host("sh -c 'echo lost > /proc/self/fd/0' < ~/notes")
    assert file.read_text() == "lost\n"


def test_other_descriptors_stay_outside(world):
    script = "sh -c 'cat /proc/self/fd/7/id_ed25519' 7< ~/.ssh"
    assert world.host(script) == KEY
    assert world.run("bash", "-c", f"isolate {script}").returncode == 1
    assert world.run("bash", "-c", "isolate true < ~/.ssh").returncode != 0
    assert world.inside("ls /proc/self/fd").split() == ["0", "1", "2", "3"]


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "USR1"])
def test_signals_reach_the_command(world, name):
    script = f"trap 'echo got; exit 7' {name}; echo ready; while :; do sleep 0.05; done"
    process = world.start("isolate", "sh", "-c", script, stderr=subprocess.DEVNULL)
    assert process.stdout.readline() == "ready\n"
    process.send_signal(getattr(signal, f"SIG{name}"))
    assert (process.stdout.read(), process.wait()) == ("got\n", 7)


def test_umask_and_default_signals_are_as_outside(world):
    def inherited(launcher):
        script = "sh -c 'umask; grep -E \"Sig(Ign|Blk)\" /proc/self/status | cut -f2'"
        umask, *signal_sets = world.host(f"umask 027; {launcher} {script}").split()
        # glibc's posix_spawn leaves its two internal signals, 32 and 33, ignored.
        return umask, [int(each, 16) & ~(3 << 31) for each in signal_sets]

    world.start("nohup", "isolate", "cat", stderr=subprocess.DEVNULL)
    wait_for(world.sandboxes)
    assert inherited("isolate") == inherited("")


def test_unmarked_folders_get_a_plain_exec(world):
    script = "echo $$; exec auto-isolate sh -c 'echo $$ $API_TOKEN ${LC_CTYPE-unset}'"
    first, second, token, locale = world.host(script, cwd=world.home, env={"LANG": "C"}).split()
    assert (first, token, locale) == (second, world.env["API_TOKEN"], "unset")
    assert not world.state.exists()


def test_no_variable_turns_isolation_off(world):
    env = {"ISOLATE_ENV": "/", "PROMPT_ENV_INDICATOR": "isolated", "PWD": "/", "AUTOISO_SPLIT": "%0"}
    world.blocked("cat ~/.ssh/id_ed25519", env=env)


def test_nothing_is_imported_or_run_from_a_project(world):
    plant = f"open('{world.root}/planted', 'w')"
    for name in ("sitecustomize.py", "json.py", "autoiso/__init__.py"):
        world.write(world.app / name, plant)
    for name in ("bwrap", "readlink", "python3", "git"):
        world.write(world.app / "bin" / name, f"#!/bin/sh\n: > {world.root}/planted\n", 0o755)
    world.write("lab/app/.isolate")
    (world.home / "isolate").symlink_to(BIN / "isolate")
    env = {"PYTHONPATH": str(world.app), "PATH": f"{world.app}/bin:bin:{world.env['PATH']}"}
    world.run(world.home / "isolate", "true", env=env, check=True)
    world.autoiso("trust", "--yes", env=env)
    assert not (world.root / "planted").exists()
    world.run("/usr/bin/python3", "-c", "", env=env)
    assert (world.root / "planted").exists()


def test_inside_the_launchers_just_exec(world):
    assert len(set(world.inside("echo $$; exec isolate auto-isolate sh -c 'echo $$'").split())) == 1
    result = world.attempt("isolate --read ~/.ssh true || echo $?")
    assert result.stdout == "125\n" and "already isolated" in result.stderr
    assert not world.works("rm /run/autoiso/sandbox.json || mv /run/autoiso /run/moved")


def test_a_private_pty_keeps_the_host_terminal_out(world, terminal):
    shell = terminal("bash")
    shell.expect(PROMPT)
    host_terminal = shell.run("stat -Lc %t:%T /proc/self/fd/0")
    before = shell.run("stty -g")
    assert shell.run("isolate stat -Lc %t:%T /proc/self/fd/0") not in (host_terminal, "")
    assert shell.run("isolate sh -c 'stty size; stty raw -echo; test -c $(tty) && echo named'").split() == [
        "50",
        "200",
        "named",
    ]
    assert shell.run("stty -g") == before


def test_a_background_job_cannot_read_what_is_typed_next(world, terminal):
    world.pane()
    shell = terminal("bash")
    shell.expect(PROMPT)
    spy = "sh -c 'exec 3<&0; setsid sh -c \"echo > started; head -1 > stolen\" <&3 & sleep 0.3'"
    shell.run(f"isolate {spy}")
    shell.type("sleep 0.5; echo do''ne")
    shell.type("#password")
    shell.expect("done")
    assert (world.app / "stolen").read_text() == ""
    shell.type(f"{spy}; echo no''w; sleep 5")
    shell.expect("now")
    shell.type("#password")
    wait_for(lambda: "password" in (world.app / "stolen").read_text())


def test_ctrl_c_and_ctrl_z_on_a_private_pty(world, terminal):
    shell = terminal("bash")
    shell.expect(PROMPT)
    shell.type("isolate /usr/bin/python3 -q")
    shell.expect(">>>")
    shell.drain()
    shell.send("\x03")
    shell.expect("KeyboardInterrupt\n>>>")
    shell.send("\x1a")
    shell.expect("Stopped")
    shell.expect(PROMPT)
    shell.type("fg; echo status $?")
    shell.expect("python3 -q")
    wait_for(lambda: "-icanon" in subprocess.check_output(["stty", "-aF", shell.name], text=True))
    shell.type("exit(3)")
    shell.expect("status 3")


def test_pipelines_and_background_jobs_leave_the_keys_alone(world, terminal):
    shell = terminal("bash")
    shell.expect(PROMPT)
    shell.type("isolate sh -c 'echo go >&2; sleep 1' | { read -r line < /dev/tty; echo \"got $line\"; }")
    shell.expect("go\n")
    shell.type("keys")
    shell.expect("got keys")
    shell.expect(PROMPT)
    shell.type("isolate sh -c 'echo ask''ing >&2; read line; echo $line' | tr a-z A-Z")
    shell.expect("asking\n")
    shell.type("asked")
    shell.expect("ASKED")
    shell.expect(PROMPT)
    assert "finished" in shell.run("isolate echo finished & wait")


def test_a_killed_launcher_hangs_up_on_its_command(world):
    other = world.pane()
    process = world.start("isolate", "sh", "-c", "echo ready; exec sleep 777")
    process.stdout.readline()
    wait_for(lambda: other.works("pgrep -x sleep"))
    os.kill(process.pid, signal.SIGKILL)
    wait_for(lambda: not other.works("pgrep -x sleep"))


def test_background_jobs_can_save_before_the_sandbox_ends(world):
    world.inside("(trap 'sleep 0.2; echo saved > state; exit' HUP TERM; touch up; sleep 99 & wait) >/dev/null 2>&1 &\n"
                 "until [ -e up ]; do sleep 0.01; done")  # fmt: skip
    assert (world.app / "state").read_text() == "saved\n"
    assert not world.sandboxes()


SLOW = {
    "re",
    "enum",
    "typing",
    "collections",
    "json",
    "socket",
    "ctypes",
    "tomllib",
    "dataclasses",
    "pathlib",
}


def test_the_path_to_a_running_sandbox_imports_nothing_slow(world):
    world.approve('[files]\nread = ["/usr/share"]')
    world.pane()
    start = f"import sys; sys.path.append('{Path(autoiso.__file__).parent.parent}'); from autoiso.entry import main; "
    result = world.run(sys.executable, "-ISX", "importtime", "-c", start + "main('auto-isolate', ['true'])", check=True)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "autoiso.launcher.session" in loaded
    assert not loaded & SLOW
    assert not [name for name in loaded if name.startswith(("autoiso.policy", "autoiso.keeper"))]
