"""Running a bash marker in a throwaway sandbox, to learn which options it appends.

It sees the system and nothing else. Each path that it names gets an empty stand-in of the same
type, so `-d` and `-S` tests work, but nothing that a project wrote can be sourced.
"""

import os
import re
import stat
import subprocess
import tempfile

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.bubblewrap import arguments, system
from autoiso.bubblewrap import view as kinds
from autoiso.bubblewrap.view import Mount, View
from autoiso.linux import seccomp
from autoiso.policy import bash_options, expand
from autoiso.project import programs
from autoiso.rules.parse import decode
from autoiso.rules.rule import Rule
from autoiso.state.tickets import Inputs

TIMEOUT_SECONDS = 5
_MAX_STAND_INS = 500
_SCRIPT = f"{paths.INSIDE}/marker"
# The variables arrive on stdin, to stay off every command line. ulimit bounds the output at 4 MiB.
_DRIVER = f"""
while IFS= read -r -d '' entry; do export -- "$entry"; done
cd -- "$1" && ulimit -f 4096 && bash -n {_SCRIPT} || exit
args=()
source {_SCRIPT} >&2
printf '%s\\0' ${{args[@]+"${{args[@]}}"}} end
"""


def evaluate(marker: str, content: bytes, inputs: Inputs) -> list[Rule]:
    script = decode(content, marker).replace("\r\n", "\n")
    names = [name for name in bash_options.variables(script) if name not in ("PWD", "OLDPWD", "PATH", "args")]
    env = {name: value for name in names if (value := inputs.variable(name)) is not None} | {"HOME": paths.home()}
    with tempfile.TemporaryDirectory(prefix="autoiso-marker-") as scratch:
        with open(f"{scratch}/marker", "w") as file:
            file.write(script)
        view = _view(marker, script, inputs, scratch)
        printed, complaint = _run(view, marker, env, scratch)
    *words, last = os.fsdecode(printed).removesuffix("\0").split("\0")
    if last != "end":
        said = complaint.strip().split("\n")[0].replace(f"{_SCRIPT}: line ", "")[:300] or " it exited early"
        raise Refusal(f"{marker}:{said}", "Correct the script, then run `autoiso trust`.")
    return bash_options.translate(words, marker, script, env)


def _view(marker: str, script: str, inputs: Inputs, scratch: str) -> View:
    view = View()
    system.add_system(view)
    view.add(Mount(kinds.SUPPLIED, _SCRIPT, "the marker", f"{scratch}/marker"))
    folder = os.path.dirname(marker)
    stand_ins = {folder: stat.S_IFDIR}
    for word in sorted(set(re.findall(r"[^\s;()&|\[\]=]+", script.replace('"', "").replace("'", "")))):
        try:
            path = expand.absolute(word, folder, inputs)
            stand_ins[path] = stat.S_IFMT(os.stat(path).st_mode)
        except (expand.Unset, OSError, ValueError):
            continue
    for path, kind in list(stand_ins.items())[:_MAX_STAND_INS]:
        if view.shows_host(path) or path in view.by_path or view.at(path).kind == kinds.PROC:
            continue
        if kind == stat.S_IFDIR:
            view.add(Mount(kinds.PARENTS, path, "stand-in"))
        elif kind == stat.S_IFCHR:
            view.add(Mount(kinds.DEVICE, path, "stand-in", os.devnull))
        else:
            source = f"{scratch}/{len(view.by_path)}"
            os.mknod(source, (stat.S_IFSOCK if kind == stat.S_IFSOCK else stat.S_IFREG) | 0o700)
            view.add(Mount(kinds.SUPPLIED, path, "stand-in", source))
    return view


def _run(view: View, marker: str, env: dict[str, str], scratch: str) -> tuple[bytes, str]:
    syscall_filter = seccomp.compile_filter()
    bash = os.path.realpath(programs.require("bash"))
    argv = [programs.require("bwrap"), *arguments.arguments(view.mounts(), own_network=True)]
    argv += ["--die-with-parent", "--new-session", "--seccomp", str(syscall_filter)]
    argv += ["--", bash, "--norc", "-c", _DRIVER, "bash", os.path.dirname(marker)]
    with open(f"{scratch}/out", "w+b") as out, open(f"{scratch}/err", "w+b") as err:
        try:
            subprocess.run(
                argv,
                input=os.fsencode("".join(f"{name}={value}\0" for name, value in env.items())),
                stdout=out,
                stderr=err,
                env={"PATH": f"{os.path.dirname(bash)}:/usr/bin:/bin:/run/current-system/sw/bin"},
                pass_fds=[syscall_filter],
                timeout=TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise Refusal(f"{marker}: ran for more than {TIMEOUT_SECONDS} s", "Make the script finish.") from None
        finally:
            os.close(syscall_filter)
        return os.pread(out.fileno(), 4 << 20, 0), os.pread(err.fileno(), 4096, 0).decode(errors="replace")
