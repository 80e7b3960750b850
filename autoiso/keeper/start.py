"""What a launcher without a valid ticket forks: work out the policy, then find or become its keeper."""

import gc
import json
import os
import resource
import signal
from typing import TYPE_CHECKING

from autoiso.base import errors, files, paths
from autoiso.base.errors import Refusal
from autoiso.base.wire import Channel
from autoiso.bubblewrap import support
from autoiso.bubblewrap import view as kinds
from autoiso.bubblewrap.view import Mount
from autoiso.keeper import mount_points
from autoiso.keeper.sandbox import Sandbox
from autoiso.linux import process
from autoiso.plan.plan import Plan, make_plan
from autoiso.policy.evaluate import Evaluation
from autoiso.project import resolve
from autoiso.state import approvals, path_sets
from autoiso.state.instances import Instance, project_lock
from autoiso.state.tickets import Request, Ticket

if TYPE_CHECKING:
    from autoiso.keeper.keeper import Keeper

# A sandbox, what keeps it open, and the variables that lead to its outlets.
Provided = tuple[Instance, "Keeper | Channel", dict[str, str]]


def provide_sandbox(request: Request, launcher: Channel) -> None:
    _detach(launcher)
    try:
        provider = _provide(request)
    except (Refusal, OSError) as error:
        refusal = errors.as_refusal(error)
        launcher.send("refused", refusal.cause, refusal.hint)
        return
    except Exception as error:
        launcher.send("refused", f"internal error: {error!r}", "Please report this, with `autoiso doctor`'s output.")
        return
    launcher.send("ready")
    if isinstance(provider, Channel):
        launcher.receive()  # The connection holds the running sandbox open until the launcher has joined.
    else:
        gc.freeze()  # What is shared with the guard stays shared.
        gc.enable()
        provider.serve(launcher)


def _detach(launcher: Channel) -> None:
    """Keep nothing of the first pane: it may close long before the sandbox does."""
    null = os.open(os.devnull, os.O_RDWR)
    for fd in range(3):
        os.dup2(null, fd)
    process.close_all_but([launcher.fileno()])
    os.chdir("/")
    signal.set_wakeup_fd(-1)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)
    process.set_title("autoiso-keeper")


def _evaluate(request: Request) -> tuple[Request, Evaluation]:
    with approvals.lock():
        resolve.note_collections(request.location)
        while True:
            request = Request(resolve.locate(request.location.cwd), request.flags)
            evaluation = Evaluation(request.location, request.flags)
            evaluation.remember()
            # The ratchet may just have withdrawn `project = "marker"`.
            if resolve.locate(request.location.cwd).project == request.location.project:
                return request, evaluation


def _provide(request: Request) -> "Keeper | Channel":
    request, evaluation = _evaluate(request)
    project = request.location.project
    plan = make_plan(evaluation)
    wanted = evaluation.sandbox_id()
    with project_lock(project):
        instance, provider, outlet_env = _find(request, wanted) or _start(plan, wanted)
        ticket = Ticket()
        ticket.inputs = evaluation.inputs
        ticket.socket = instance.socket
        ticket.notices = evaluation.notices() + plan.notices
        ticket.env_defaults = plan.policy.env_defaults
        ticket.env_passed = list(plan.policy.env_passed)
        ticket.env_set = outlet_env | plan.env
        ticket.env_unset = list(plan.policy.env_unset)
        ticket.path_additions = plan.policy.home["path"]
        ticket.save(request.ticket_file)
    return provider


def _find(request: Request, wanted: str) -> Provided | None:
    for instance in Instance.all(request.location.project):
        if instance.info() is None:
            instance.remove()
            continue
        keeper = instance.connect() if instance.sandbox_id == wanted else None
        if keeper and keeper.send("hold", os.environ.get("SSH_AUTH_SOCK", ""), *request.location.markers):
            match keeper.receive():
                case ["held", env]:
                    return instance, keeper, json.loads(env)
    return None


def _start(plan: Plan, new_id: str) -> Provided:
    project = plan.location.project
    alone = not Instance.all(project)
    _record_writable(plan)
    own_network = support.needs_own_network(plan.policy)
    instance = Instance.create(project, new_id)
    try:
        _write_own_files(plan, instance)
        add_own_mounts(plan, instance)
        sandbox = Sandbox(mount_points.prepare(plan.view, project, alone), own_network)
        # These load while bubblewrap and the spawner start.
        from autoiso.keeper import home_copies, shebangs
        from autoiso.keeper.keeper import Keeper
        from autoiso.state.journal import Journal

        home_copies.sow(plan)
        shebangs.install()
        # No sandbox is unaccounted for, and none of another project could ever write here.
        above = paths.lineage(project or "/")[1:]
        remotes_are_own = not Journal.all(project) and not any(folder in path_sets.WRITABLE for folder in above)
        # After the fork, so that panes keep the user's limit.
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        sandbox.wait_until_mounted()
        instance.save_info(project, sandbox.pid)
        keeper = Keeper(instance, plan, sandbox, remotes_are_own)
        sandbox.wait_until_ready()
        return instance, keeper, keeper.outlets.env
    except BaseException:
        instance.remove()  # The spawner exits when this process does.
        raise


def _record_writable(plan: Plan) -> None:
    name_file = f"{paths.project_dir(plan.location.project)}/project"
    if not files.exists(name_file):
        files.write(name_file, os.fsencode(plan.location.project))
    for mount in plan.view.by_path.values():
        if mount.kind == kinds.WRITABLE and not paths.is_within(mount.source, "/dev"):
            path_sets.WRITABLE.add(mount.source)
            # What does not exist cannot be made read-only, and the sandbox could create it.
            if paths.is_within(os.path.realpath(paths.config_dir()), mount.source):
                files.make_private_dirs(paths.config_dir())


def add_own_mounts(plan: Plan, instance: Instance) -> None:
    view = plan.view
    for path in plan.dotfiles.stand_ins:
        view.add(Mount(kinds.SUPPLIED, path, "a copy, with secrets blanked", _stand_in(instance, path)))
    view.add(Mount(kinds.PARENTS, paths.INSIDE, "autoiso"))
    view.add(Mount(kinds.SUPPLIED, paths.INSIDE_INFO, "autoiso", f"{instance.folder}/sandbox.json"))
    view.add(Mount(kinds.SUPPLIED, paths.INSIDE_OUTLETS, "autoiso", instance.outlets))
    view.add(
        Mount(kinds.PRIVATE, paths.INSIDE_GIT, "git's config and hooks", paths.private_git_dir(plan.location.project))
    )
    for path in (paths.INSIDE_STAGING, paths.INSIDE_PINS):
        view.add(Mount(kinds.SCRATCH, path, "autoiso"))


def _stand_in(instance: Instance, path: str) -> str:
    return f"{instance.folder}/blanked/{paths.digest(path)}"


def _write_own_files(plan: Plan, instance: Instance) -> None:
    info = json.dumps({"project": plan.location.project}).encode()
    files.write(f"{instance.folder}/sandbox.json", info, durable=False)
    for path, content in plan.dotfiles.stand_ins.items():
        files.write(_stand_in(instance, path), content, 0o700 if os.access(path, os.X_OK) else 0o600, durable=False)
