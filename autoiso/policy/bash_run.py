"""One run of a bash marker in a throwaway sandbox, with each of its lookups answered and recorded."""

import errno
import os
import stat

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.bubblewrap import arguments
from autoiso.linux import lookups, process, seccomp, walk
from autoiso.linux.lookups import Lookup
from autoiso.policy import bash_stand_ins
from autoiso.policy.bash_stand_ins import StandIns
from autoiso.project import links, programs, repository, resolve
from autoiso.state.tickets import Inputs

TIMEOUT_SECONDS = 5
_MAX_OUTPUT = 4 << 20
_REPORT = f"{paths.INSIDE}/report/"
_ALWAYS_THERE = ("/tmp", "/run", "/dev/shm")
_OWN = (paths.INSIDE, "/proc/self", "/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/tty")
# The variables arrive on stdin, to stay off every command line. The traps report by looking up a path,
# which keeps their reports in order with the script's own lookups.
_DRIVER = f"""
while IFS= read -r -d '' entry; do export -- "$entry"; done
cd -- "$1" && ulimit -f {_MAX_OUTPUT >> 10} && bash -n "$0" || exit
__autoiso_top=$2
set --
git() {{
    if [[ $* == 'rev-parse --show-toplevel' ]]; then [[ $__autoiso_top ]] && echo "$__autoiso_top"
    else [[ -e "{_REPORT}unsupported/git $1" ]]; fi
}}
command_not_found_handle() {{ [[ -e {_REPORT}missing/$1 ]]; }}
args=()
set -ET
trap '[[ ${{BASH_SOURCE-}} != "$0" || -e "{_REPORT}failed/${{BASH_COMMAND::100}}" ]] || :' ERR
trap '[[ ${{BASH_SOURCE-}} != "$0" || -e {_REPORT}line/$LINENO ]] || :' DEBUG
source "$0" >&2
printf '%s\\0' ${{args[@]+"${{args[@]}}"}} end
"""


def is_plantable(path: str) -> bool:
    """Whether a sandbox or a clone could have made or removed this name. The top of a grant is not such a name."""
    return resolve.could_be_planted(os.path.join(os.path.dirname(path), "name"))


class Run:
    """With `blind`, nothing exists that a sandbox or a clone could have made."""

    def __init__(self, marker: str, script: str, env: dict[str, str], inputs: Inputs, blind: bool = False) -> None:
        self.marker = marker
        self.inputs = inputs
        self.blind = blind
        self.line = 0
        self.fault = ""  # The first thing that could not be evaluated faithfully, with its line.
        self.plantable = ""  # The first lookup whose answer a sandbox could have changed.
        # A folder in /tmp would change /tmp itself, which the script may list.
        scratch = f"{paths.runtime_dir()}/markers/{os.urandom(8).hex()}"
        try:
            self.stand_ins = StandIns(f"{scratch}/root")
            printed, complaint = self._run(script, env, scratch)
        finally:
            walk.remove_tree(scratch)
        *self.words, last = printed.removesuffix("\0").split("\0")
        # bash carries on after some errors, such as a bad substitution or a malformed test.
        errors = [line.removeprefix(f"{marker}: line ") for line in complaint.split("\n") if f"{marker}: line " in line]
        if errors and not self.fault:
            self.fault = errors[0][:300]
        if last != "end":
            self.words = []
            self.fault = self.fault or f"{self.line or 1}: {complaint.strip()[:300] or 'it exited early'}"

    def _run(self, script: str, env: dict[str, str], scratch: str) -> tuple[str, str]:
        with open(f"{scratch}/marker", "w") as file:
            file.write(script)
        folder = os.path.dirname(self.marker)
        top = next(filter(repository.is_root, paths.lineage(folder)), "")
        bash = paths.real(programs.require("bash"))
        mounts = self.stand_ins.mounts(self.marker, f"{scratch}/marker")
        argv = [programs.require("bwrap"), *arguments.for_mounts(mounts, own_network=True)]
        argv += ["--die-with-parent", "--new-session", "--seccomp", "3"]
        argv += ["--", bash, "--norc", "-c", _DRIVER, self.marker, folder, top]
        search_path = f"{os.path.dirname(bash)}:/usr/bin:/bin:/run/current-system/sw/bin"
        if "PATH" in env:
            search_path += f":{env['PATH']}"
        variables = {"TMPDIR": bash_stand_ins.SCRATCH} | env | {"PATH": search_path}
        fds = [*(process.memory_file(name) for name in ("stdin", "stdout", "stderr")), seccomp.compile_filter()]
        try:
            os.pwrite(fds[0], os.fsencode("".join(f"{name}={value}\0" for name, value in variables.items())), 0)
            lookups.run(argv, {}, fds, self._answer, TIMEOUT_SECONDS)
            return os.fsdecode(os.pread(fds[1], _MAX_OUTPUT, 0)), os.fsdecode(os.pread(fds[2], _MAX_OUTPUT, 0))
        except TimeoutError:
            raise Refusal(f"{self.marker}: ran for more than {TIMEOUT_SECONDS} s", "Make the script finish.") from None
        finally:
            for fd in fds:
                os.close(fd)

    def _answer(self, lookup: Lookup) -> int:
        action, path = lookup
        if path.startswith(_REPORT):
            self._note_report(*path.removeprefix(_REPORT).split("/", 1))
            return errno.ENOENT
        # Until the script's first line, the lookups are those of bubblewrap and the driver.
        if not self.line or path in bash_stand_ins.DEVICES or any(paths.is_within(path, own) for own in _OWN):
            return 0
        trail = links.follow(path)
        if trail.real == self.marker or paths.is_within(trail.real, "/proc"):
            return 0
        is_folder = trail.status is not None and stat.S_ISDIR(trail.status.st_mode)
        is_listing = action == lookups.OPEN and is_folder
        # `a/../b` needs `a` as well.
        passed = [links.follow(path[:end]).real for end in range(len(path)) if path.startswith("/..", end)]
        names = [*trail.links, *passed, trail.real]
        deciding = [*names, f"{trail.real}/name"] if is_listing else names
        plantable = any(is_plantable(name) and not paths.is_within(self.marker, name) for name in deciding)
        if plantable:
            self.plantable = self.plantable or f"{paths.shorten(trail.real)} (line {self.line})"
            if self.blind:
                return errno.ENOENT
        self._stamp(trail, is_listing)
        for name in names:
            self.stand_ins.add(name)
        if is_listing:
            self.stand_ins.add_children(trail.real)
        elif action == lookups.WRITE:
            return self._refuse(f"it writes to {paths.shorten(trail.real)}")
        elif trail.status and action == lookups.TEST_WRITABLE:
            return self._refuse(f"it tests whether {paths.shorten(trail.real)} is writable")
        elif trail.status and action in (lookups.OPEN, lookups.RUN):
            is_public = self.stand_ins.system.shows_host(trail.real) and trail.status.st_mode & stat.S_IROTH
            if plantable or not is_public:
                return self._refuse(f"it reads or runs {paths.shorten(trail.real)}, whose content it may not see")
        return 0

    def _stamp(self, trail: links.Trail, is_listing: bool) -> None:
        """Folders that always exist are stamped only when listed, since every new file in them changes the stamp."""
        looked_at = [os.path.dirname(link) for link in trail.links]
        if is_listing or not (paths.is_within(self.marker, trail.real) or trail.real in _ALWAYS_THERE):
            looked_at.append(trail.real)
        for path in looked_at:
            if path not in self.inputs.stamps:
                self.inputs.stamp(path)

    def _note_report(self, kind: str, detail: str = "") -> None:
        if kind == "line" and detail.isdecimal():
            self.line = int(detail)
        elif kind == "missing":
            self._refuse(f"{detail}: command not found")
        elif kind == "unsupported":
            self._refuse(f"`{detail}` needs files whose content it may not see")
        elif not detail.startswith(("[", "test ", "((", "return")):  # A false test is an answer and no failure.
            self._refuse(f"`{detail}` failed")

    def _refuse(self, cause: str) -> int:
        self.fault = self.fault or f"{self.line}: {cause}"
        return errno.EACCES
