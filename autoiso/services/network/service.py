"""The sandbox's own network, for a policy that needs one."""

from autoiso.base.pane_messages import Join
from autoiso.linux import process
from autoiso.services.service import Service
lazy from autoiso.services.network.network import Network


class OwnNetwork(Service):
    network: Network | None = None

    def start(self) -> None:
        if self.context.own_network is not None:
            self.network = Network(self.context, self.context.own_network)
            self.context.make_socket = self.network.helper.socket
            self.context.flush_log = self.network.log_refusals

    def finish_starting(self) -> None:
        if self.network:
            self.network.finish_starting()

    def variables(self, pane: Join) -> dict[str, str]:
        return self.network.env if self.network else {}

    def refresh(self) -> list[str]:
        return self.network.notices + self.network.join_loopbacks() if self.network else []

    def can_rest(self) -> bool:
        """A port of the LAN that the firewall has opened would outlast the answer that opened it."""
        gateway = self.network and self.network.gateway
        is_broken = self.network and (self.network.lacking or process.wait_readable(self.network.helper.pidfd, 0))
        return not is_broken and not (gateway and (gateway.allowed or gateway.pidfd is None))

    def set_resting(self, is_resting: bool) -> None:
        if self.network:
            self.network.set_resting(is_resting)

    def follow_policy(self) -> None:
        if self.network:
            self.network.follow_policy()

    def stop(self) -> None:
        if self.network:
            self.network.close()
