"""A sandbox's own network: which parts its policy needs, put together."""

import socket
from contextlib import suppress
from functools import partial

from autoiso.base import files
from autoiso.bubblewrap import support
from autoiso.linux import helpers, netlink
from autoiso.plan import company_proxy
from autoiso.policy import locality
from autoiso.policy.locality import Place
from autoiso.policy.switches import ASK
from autoiso.rules import hosts
from autoiso.services.context import Context
from autoiso.services.network import names, ports
from autoiso.services.network.first_packets import FirstPackets
from autoiso.services.network.gateway import Gateway, PastaFailed
from autoiso.services.network.helper import NetworkHelper
from autoiso.services.network.ports import Endpoint, Side
from autoiso.services.transport import relay
from autoiso.state.log import FAILED, REFUSED
lazy from autoiso.services.transport import proxy, server_names

PROXY = Endpoint(socket.SOCK_STREAM, "127.0.0.1", 31280)
MAX_STAND_INS = 1000
# The kernel has no event for a port being opened.
_MIRROR_SECONDS = 0.1
_WORKING_PASTA = "a working pasta"
_OWN_ADDRESSES = ("127.53.", "127.64.")


class Network:
    def __init__(self, context: Context, namespace: int) -> None:
        self.context = context
        self.loop = loop = context.loop
        self.dialer = context.dialer
        self.publish = tuple(context.policy.publish)
        self.helper = NetworkHelper(namespace)
        loop.add(self.helper.pidfd, self._lose_helper)
        self.notices: list[str] = []
        self.env: dict[str, str] = {}
        context.private_ports.add(PROXY.port)
        self.stand_ins: dict[str, str] = {}
        self.taken: set[tuple[str, int]] = set()
        self.stand_in_ports: set[Endpoint] = set()
        self.own_side = Side(loop, self.helper.socket, socket.socket)
        self.host_side = Side(loop, socket.socket, self.helper.socket, context.instance)
        self.gateway: Gateway | None = None
        self.lacking = ""
        self.is_resting = False
        self.local = context.policy.local.value
        self.is_open = context.policy.internet.value is True
        # The guard mounts this file while the gateway is still being opened.
        files.write(f"{context.instance.services}/resolv.conf", names.resolv_conf(self.is_open), 0o644, durable=False)
        self.opening = helpers.start_thread("autoiso-keeper's gateway", self._open_gateway)

    def _open_gateway(self) -> None:
        if not self.is_open and self.local not in (True, ASK):
            return
        self.lacking = support.missing_for_gateway() or ""
        # A kernel without nftables' log or socket modules cannot ask, and stays closed to the host.
        for asks in () if self.lacking else dict.fromkeys([self.local == ASK, False]):
            try:
                self.gateway, self.lacking = Gateway(self.helper, self.context, asks), ""
                return
            except PastaFailed:
                self.lacking = _WORKING_PASTA
                return
            except OSError:
                self.lacking = "a working nftables"

    def finish_starting(self) -> None:
        self.opening.join()
        try:
            self._start_listening()
        except OSError:
            if self.gateway:
                self.gateway.close()  # The helper would do that when the keeper ends, but its death may be the cause.
            raise

    def _start_listening(self) -> None:
        context, gateway = self.context, self.gateway
        if self.lacking:
            is_missing = self.lacking == support.missing_for_gateway()
            fix = support.gateway_fix(self.lacking) if is_missing else "Check that your kernel has nftables."
            if self.lacking == _WORKING_PASTA:
                fix = "See what `pasta --config-net true` says, and whether AppArmor or SELinux logs a denial."
            self.notices.append(
                f"without {self.lacking}, the only way out is autoiso's proxy, which carries no UDP. {fix}"
            )
        if gateway:
            self.loop.add(gateway.changes.fileno(), self._follow_addresses)
        if gateway and gateway.asks:
            FirstPackets(context, gateway, self.own_side, self.host_side, self._serve_any_port)
        # Through the person's own proxy, a program would go round the broker, and lack that proxy's password.
        company = company_proxy.for_scheme(context.panes.environment(), "https")
        if (
            self.lacking
            or isinstance(context.policy.internet.value, tuple)
            or (self.is_open and company and company.scheme == "http")
        ):
            self._start_proxy()
        self.forwards: names.Forwards = "none"
        if gateway:
            self.forwards = "all" if self.is_open else "local"
        names.Resolver(self.loop, self.helper.socket, self.forwards, self._stand_in)

    def set_resting(self, is_resting: bool) -> None:
        self.is_resting = is_resting
        if is_resting:
            self.host_side.offer(set())
            self.own_side.offer(set())
        if self.gateway:
            self.gateway.set_resting(is_resting)

    def follow_policy(self) -> None:
        policy = self.context.policy
        self.publish = tuple(policy.publish)
        if isinstance(policy.internet.value, tuple) and not self.env:
            with suppress(OSError):  # A program inside has that port. Listed hosts are then reached by name alone.
                self._start_proxy()
        self.join_loopbacks()

    def _follow_addresses(self) -> None:
        if self.gateway:
            try:
                self.gateway.refresh()
            except OSError:
                self.loop.remove(self.gateway.changes.fileno())
                self.context.panes.say("the firewall could not be updated, so the network is closed")

    def _lose_helper(self) -> None:
        """Only the helper can update the firewall."""
        self.loop.remove(self.helper.pidfd)
        self.helper.reap()
        self.context.log.add("helper", FAILED, "autoiso-network", "it died, so the network was closed")
        if self.gateway:
            self.loop.remove(self.gateway.changes.fileno())
            self.gateway.close()
        self.context.panes.say("the network helper died, so the network is closed; run `autoiso restart`")

    def _start_proxy(self) -> None:
        relay.serve(self.loop, PROXY.bind(self.helper.socket), self._serve_proxy)
        address, direct = f"http://{PROXY.address}:{PROXY.port}", "localhost,127.0.0.1,::1"
        for name, value in (("http_proxy", address), ("https_proxy", address), ("no_proxy", direct)):
            self.env |= {name: value, name.upper(): value}
        self.env |= {"all_proxy": "", "ALL_PROXY": ""}

    def _serve_proxy(self, client: socket.socket) -> None:
        proxy.serve(self.dialer, client)

    def _serve_stand_in(self, name: str, port: int, client: socket.socket) -> None:
        if (name, port) in self.context.brokered and (address := locality.address_in_hosts_file(name)):
            wanted = server_names.wanted_by(client)  # Several names there may share the address.
            name = wanted if wanted and locality.address_in_hosts_file(wanted) == address else name
        proxy.serve_directly(self.dialer, name, port, client)

    def _stand_in(self, name: str) -> str | None:
        """A loopback address that leads to the name, for ssh, Node, Java and others that ignore proxies."""
        brokered = {port for each, port in self.context.brokered if each == name}
        if self.forwards == "all" and not brokered:
            return None
        custom = {parsed[1] for pattern in self.dialer.patterns() if (parsed := hosts.parse(pattern)) and parsed[1]}
        allowed = [port for port in {*hosts.DEFAULT_PORTS, *custom, *brokered} if self.dialer.allows(name, port)]
        if not allowed:
            if "." in name and not name.endswith(".arpa"):
                self.dialer.refuse_name(name, hosts.DEFAULT_PORTS[-1])
            return None
        if name not in self.stand_ins and len(self.stand_ins) < MAX_STAND_INS:
            self.stand_ins[name] = "127.64.{}.{}".format(*divmod(len(self.stand_ins) + 1, 256))
        for port in allowed if name in self.stand_ins else ():
            self._listen_for(name, Endpoint(socket.SOCK_STREAM, self.stand_ins[name], port))
        return self.stand_ins.get(name)

    def _listen_for(self, name: str, endpoint: Endpoint) -> None:
        if endpoint not in self.stand_in_ports:
            with suppress(OSError):
                relay.serve(
                    self.loop, endpoint.bind(self.helper.socket), partial(self._serve_stand_in, name, endpoint.port)
                )
                self.stand_in_ports.add(endpoint)
                self.context.private_ports.add(endpoint.port if endpoint.address in ports.LOOPBACKS else PROXY.port)

    def _serve_any_port(self, endpoint: Endpoint) -> bool:
        """A host that the broker stands in for has other ports too."""
        name = next((name for name, address in self.stand_ins.items() if address == endpoint.address), None)
        if name and endpoint.kind == socket.SOCK_STREAM and len(self.stand_in_ports) < MAX_STAND_INS:
            self._listen_for(name, endpoint)
        return name is not None

    def _take_brokered_addresses(self) -> None:
        """No name server is asked for an address, or for a name in /etc/hosts."""
        for name, port in self.context.brokered.keys() - self.taken:
            self.taken.add((name, port))
            address = locality.parse(locality.address_in_hosts_file(name) or name)
            if name == "localhost":
                for loopback in ports.LOOPBACKS:
                    self._listen_for(name, Endpoint(socket.SOCK_STREAM, loopback, port))
            elif address:
                if not address.is_loopback:
                    with self.helper.socket(socket.AF_NETLINK, socket.SOCK_RAW) as channel, suppress(FileExistsError):
                        netlink.serve_on_loopback(channel, str(address))
                    self.stand_ins[name] = str(address)
                self._listen_for(name, Endpoint(socket.SOCK_STREAM, str(address), port))

    def join_loopbacks(self) -> list[str]:
        """Returns notices."""
        if self.is_resting:
            return []
        try:
            self._take_brokered_addresses()
            return self._join_loopbacks()
        except OSError:
            return ["the network helper has died, so ports stay as they are"]

    def _may_reach(self, endpoint: Endpoint) -> bool:
        return self.dialer.allows(endpoint.address, endpoint.port, Place.LOOPBACK)

    def _join_loopbacks(self) -> list[str]:
        published = ports.endpoints(self.publish)
        if self.local in (True, ASK):
            self.loop.later(_MIRROR_SECONDS, self.join_loopbacks)
            return self._taken_notices(self._mirror(published) & published)
        # A port that went both ways would relay to itself for ever.
        listed = ports.endpoints(self.context.policy.local.listed) - published
        closed = {each for each in listed if not self._may_reach(each)}
        self.own_side.offer(listed - closed)
        notices = [
            f"port {port} stays closed; see `autoiso explain localhost:{port}`" for port in {e.port for e in closed}
        ]
        return notices + self._taken_notices(self.host_side.offer(published))

    def _mirror(self, published: set[Endpoint]) -> set[Endpoint]:
        """Returns the ports that are taken on the host."""
        inside = self.own_side.listening() - self.stand_in_ports
        inside = {each for each in inside if not each.address.startswith(_OWN_ADDRESSES)}
        inside = {each for each in inside if each.port not in self.context.private_ports}
        asks = bool(self.gateway and self.gateway.asks)
        if asks and not inside and not self.own_side.offered:  # This is the usual case, and needs no look at the host.
            return self.host_side.offer(published)
        on_host = self.host_side.listening()
        if asks:  # A port comes in when it is first dialled, and goes when the host's server does.
            open_ports = {(each.kind, each.port) for each in on_host}
            self.own_side.offer({each for each in self.own_side.offered if (each.kind, each.port) in open_ports})
        else:
            self.own_side.offer(set(filter(self._may_reach, on_host - inside)))
        wide = {(each.kind, each.port) for each in published}
        return self.host_side.offer(
            published | {each for each in inside - on_host if (each.kind, each.port) not in wide}
        )

    @staticmethod
    def _taken_notices(taken: set[Endpoint]) -> list[str]:
        return [
            f"port {each.port} is taken on the host, so it is not published"
            for each in sorted(taken)
            if each.kind == socket.SOCK_STREAM and each.address != ports.LOOPBACKS[1]
        ]

    def log_refusals(self) -> None:
        with suppress(OSError):
            for destination in self.gateway.refusals() if self.gateway else ():
                self.dialer.log.add("address", REFUSED, destination, "by the firewall")

    def close(self) -> None:
        self.log_refusals()
        self.host_side.offer(set())
        if self.gateway:
            self.gateway.close()
