"""What a launcher without a valid ticket forks: work out the policy, then find or become its keeper."""

import gc
import os
import resource
import signal

from autoiso.base import files
from autoiso.base.errors import Refusal
from autoiso.base.keeper_messages import Hold
from autoiso.base.pane_messages import Done, Refused
from autoiso.base.wire import Channel
from autoiso.bubblewrap.view import Kind
from autoiso.keeper import home_copies, mount_points, own_mounts, writable
from autoiso.keeper.layers import Layers
from autoiso.keeper.recording import Recording
from autoiso.keeper.sandbox import Sandbox
from autoiso.launcher import resting
from autoiso.launcher.join import LaunchRequest
from autoiso.launcher.keeper_client import GUARDED_SECONDS, KeeperClient
from autoiso.linux import process
from autoiso.plan import home, network_needs
from autoiso.plan.plan import Plan, make_plan
from autoiso.policy.evaluate import Evaluation
from autoiso.policy.model import Consent
from autoiso.project import resolve
from autoiso.rules.keys import Key
from autoiso.state import approvals, renames
from autoiso.state.instances import Instance, SandboxInfo, inode_of, project_lock
from autoiso.state.tickets import Ticket
lazy from autoiso.keeper import shebangs
lazy from autoiso.keeper.keeper import Keeper
lazy from autoiso.keeper.own_remotes import note_remotes


def provide_sandbox(request: LaunchRequest, launcher: Channel) -> None:
    _detach()
    try:
        provider = _provide(request)
    except (Refusal, OSError) as error:
        launcher.send(Refused.of(error))
        return
    launcher.send(Done([]))
    if isinstance(provider, KeeperClient):
        # This connection holds the running sandbox open until the launcher has joined, and closes its channel.
        process.wait_readable(launcher.fileno(), GUARDED_SECONDS)
    else:
        gc.freeze()  # What is shared with the guard stays shared.
        gc.enable()
        provider.serve(launcher)


def _detach() -> None:
    """Keep nothing of the first pane: it may close long before the sandbox does."""
    null = os.open(os.devnull, os.O_RDWR)
    for fd in range(3):
        os.dup2(null, fd)
    os.close(null)
    os.chdir("/")
    signal.set_wakeup_fd(-1)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGCHLD):
        signal.signal(number, signal.SIG_DFL)


def _evaluate(request: LaunchRequest) -> tuple[LaunchRequest, Evaluation]:
    with approvals.lock():
        resolve.note_collections(request.location)
        while True:
            request = LaunchRequest(resolve.locate(request.location.cwd), request.flags)
            evaluation = Evaluation(request.location, request.flags)
            evaluation.remember()
            # The ratchet may just have withdrawn `project = "marker"`.
            if resolve.locate(request.location.cwd).project == request.location.project:
                return request, evaluation


def _take_over_state(location: resolve.Location) -> None:
    # A resting sandbox with a valid ticket never gets here, so one of this project is out of date.
    resting.make_room(location.project, home.owner_of(location))
    renames.follow(*location.folders_with_state)


def _provide(request: LaunchRequest) -> Keeper | KeeperClient:
    first = request.location
    _take_over_state(first)
    request, evaluation = _evaluate(request)
    if request.location.project != first.project:
        _take_over_state(request.location)
    plan = make_plan(evaluation)
    wanted = evaluation.sandbox_id()
    with project_lock(plan.home_owner):
        instance, provider = _find(request, plan, wanted) or _start(plan, wanted)
        ticket = Ticket()
        ticket.inputs = evaluation.inputs
        ticket.socket = instance.socket
        ticket.notices = evaluation.notices() + plan.notices
        ticket.env_defaults = sorted({*plan.policy.env_defaults, *home.variables_that_enter(plan.view, plan.home)})
        ticket.env_passed = list(plan.policy.env_passed)
        ticket.withholds_secrets = plan.policy.credential(Key.ALL_KEYS) is Consent.NEVER
        ticket.env_set = plan.env
        ticket.env_unset = list(plan.policy.env_unset)
        ticket.path_additions = list(plan.policy.home[Key.HOME_PATH])
        ticket.save(request.ticket_file)
        if not files.exists(instance.ticket):
            ticket.save(instance.ticket)
    return provider


def _find(request: LaunchRequest, plan: Plan, wanted: str) -> tuple[Instance, KeeperClient] | None:
    for instance in Instance.all(request.location.project):
        if (info := instance.info()) is None:
            instance.remove()
            continue
        # A pane with more on its PATH, such as an environment that was just activated, needs mounts of its own.
        serves = info.sandbox_id == wanted and plan.home.by_environment <= {*info.from_the_home}
        keeper = KeeperClient.connect(instance.socket) if serves else None
        if keeper and keeper.ask(Hold(request.location.markers), Done, GUARDED_SECONDS):
            return instance, keeper
    return None


def _start(plan: Plan, new_id: str) -> tuple[Instance, Keeper]:
    project = plan.location.project
    siblings = Instance.with_home_of(plan.home_owner)
    writable.record(plan)
    own_network = network_needs.needs_own_network(plan.policy)
    instance = Instance.create(project, new_id)
    recording = Recording(plan)
    try:
        own_mounts.add(plan, instance)
        own_mounts.write_files(plan, instance)
        planned = mount_points.prepare(plan.view, plan.home_owner, not siblings)
        # A copy that is no longer wanted must be gone before an overlay has seen it.
        once = home_copies.update_settings(plan, not siblings)
        layers = Layers(plan.home_owner, [mount for mount in planned if mount.kind == Kind.LAYERED], siblings)
        if not siblings:
            layers.clear_unused()
        sandbox = Sandbox(planned, own_network, layers)
        copier = home_copies.ProjectCopier(plan)
        _load_keeper(own_network)

        shebangs.install()
        note_remotes(project)
        # This comes after bubblewrap's fork, so that panes keep the user's limit.
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        sandbox.wait_until_mounted()
        started = int(process.stat_fields(sandbox.pid)[process.START_TIME])
        of_the_home = plan.home_owner, bool(layers.layered), list(plan.home.entered)
        instance.save_info(
            SandboxInfo(
                project, sandbox.pid, started, plan.writable_roots(), *of_the_home, new_id, {}, inode_of(project)
            )
        )
        keeper = Keeper(instance, plan, sandbox, recording, once)
        copier.wait()
        sandbox.wait_until_ready()
        return instance, keeper
    except BaseException:
        instance.remove()  # The spawner exits when this process does.
        raise


def _load_keeper(own_network: bool) -> None:
    """The modules load while bubblewrap and the spawner start."""
    from autoiso.keeper import keeper  # noqa: F401

    if own_network:
        from autoiso.services.network import network  # noqa: F401
