"""The interface of a service. To add one, subclass this and list it in `registry`."""

lazy from autoiso.base.pane_messages import Join
lazy from autoiso.bubblewrap.view import Mount
lazy from autoiso.plan.plan import Plan
lazy from autoiso.services.context import Context
lazy from autoiso.state.instances import Instance


class Service:
    """Its module is imported for every new sandbox, so what serves a connection is imported when one comes."""

    def __init__(self, context: Context) -> None:
        self.context = context

    @staticmethod
    def mounts(plan: Plan, instance: Instance) -> list[Mount]:
        """What it needs in the sandbox's file system, besides its sockets."""
        return []

    def start(self) -> None:
        """Listens, if the policy has a use for this service. Nothing runs in the sandbox yet."""

    def finish_starting(self) -> None:
        """Waits for what `start` has left running beside the guard's start."""

    def check_room(self) -> None:
        """Raises a refusal if the sandbox can take no further pane now."""

    def variables(self, pane: Join) -> dict[str, str]:
        """What leads a new pane's programs to it."""
        return {}

    def refresh(self) -> list[str]:
        """Follows whatever has changed on the host, and returns notices for a new pane."""
        return []

    def on_leaving(self, pane: Join, status: int) -> list[str]:
        """Returns notices for a pane whose command has ended."""
        return []

    def can_rest(self) -> bool:
        """Whether the sandbox may wait for another pane, instead of ending."""
        return True

    def set_resting(self, is_resting: bool) -> None:
        """A resting sandbox has no program, and wakes as a new one would start."""

    def follow_policy(self) -> None:
        """The context has a new plan."""

    def on_git_config(self) -> None:
        """The project's git config has changed. This one is called in the guard's process."""

    def stop(self) -> None:
        """The sandbox has ended."""
