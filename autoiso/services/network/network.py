"""A sandbox's own network: which parts its policy needs, put together."""

import socket
from contextlib import suppress
from functools import partial

from autoiso.base import files
from autoiso.bubblewrap import support
from autoiso.policy.locality import Place
from autoiso.rules import hosts
from autoiso.services.context import Context
from autoiso.services.network import names, ports
from autoiso.services.network.gateway import Gateway
from autoiso.services.network.helper import NetworkHelper
from autoiso.services.network.ports import Endpoint, Side
from autoiso.services.transport import relay
from autoiso.state.log import FAILED, REFUSED

PROXY = Endpoint(socket.SOCK_STREAM, "127.0.0.1", 31280)
MAX_STAND_INS = 1000
# The kernel has no event for a port being opened.
_MIRROR_SECONDS = 0.25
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
        self.stand_in_ports: set[Endpoint] = set()
        internet, local = context.policy.internet.value, context.policy.local.value
        self.gateway = self._open_gateway() if internet is True or local is True else None
        self.has_proxy = isinstance(internet, tuple) or (self.gateway is None and (internet is True or local is True))
        if self.has_proxy:
            self._start_proxy()
        forwards_all = internet is True and self.gateway is not None
        if forwards_all:
            names.forward_all(loop, self.helper.socket)
        else:
            names.Filtering(loop, self.helper.socket, local is True and self.gateway is not None, self._stand_in)
        files.write(f"{context.instance.services}/resolv.conf", names.resolv_conf(forwards_all), 0o644, durable=False)
        self.own_side = Side(loop, self.helper.socket, socket.socket)
        self.host_side = Side(loop, socket.socket, self.helper.socket)

    def _open_gateway(self) -> Gateway | None:
        lacking = support.missing_for_gateway()
        fix = support.gateway_fix(lacking) if lacking else "Check that your kernel has nftables."
        if not lacking:
            try:
                opened = Gateway(self.helper, self.context)
            except OSError:
                lacking = "a working pasta and nftables"
            else:
                self.loop.add(opened.changes.fileno(), self._follow_addresses)
                return opened
        self.notices.append(f"without {lacking}, the only way out is autoiso's proxy, which carries no UDP. {fix}")
        return None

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
        from autoiso.services.transport import proxy

        proxy.serve(self.dialer, client)

    def _serve_stand_in(self, name: str, port: int, client: socket.socket) -> None:
        from autoiso.services.transport import proxy

        proxy.serve_directly(self.dialer, name, port, client)

    def _stand_in(self, name: str) -> str | None:
        """A loopback address that leads to the name, for ssh, Node, Java and others that ignore proxies."""
        custom = {parsed[1] for pattern in self.dialer.patterns() if (parsed := hosts.parse(pattern)) and parsed[1]}
        allowed = [port for port in {*hosts.DEFAULT_PORTS, *custom} if self.dialer.allows(name, port)]
        if not allowed:
            if "." in name and not name.endswith(".arpa"):
                self.dialer.refuse_name(name, hosts.DEFAULT_PORTS[-1])
            return None
        if name not in self.stand_ins and len(self.stand_ins) < MAX_STAND_INS:
            self.stand_ins[name] = "127.64.{}.{}".format(*divmod(len(self.stand_ins) + 1, 256))
        for port in allowed if name in self.stand_ins else ():
            endpoint = Endpoint(socket.SOCK_STREAM, self.stand_ins[name], port)
            if endpoint not in self.stand_in_ports:
                with suppress(OSError):
                    relay.serve(self.loop, endpoint.bind(self.helper.socket), partial(self._serve_stand_in, name, port))
                    self.stand_in_ports.add(endpoint)
        return self.stand_ins.get(name)

    def join_loopbacks(self) -> list[str]:
        """Returns notices."""
        try:
            return self._join_loopbacks()
        except OSError:
            return ["the network helper has died, so ports stay as they are"]

    def _may_reach(self, endpoint: Endpoint) -> bool:
        return self.dialer.allows(endpoint.address, endpoint.port, Place.LOOPBACK)

    def _join_loopbacks(self) -> list[str]:
        local = self.context.policy.local.value
        if local is True:
            self.loop.later(_MIRROR_SECONDS, self.join_loopbacks)
            hosts_own, sandboxs_own = self.host_side.listening(), self.own_side.listening()
            self.own_side.offer(set(filter(self._may_reach, hosts_own - sandboxs_own)))
            own = (each for each in sandboxs_own - hosts_own if not each.address.startswith(_OWN_ADDRESSES))
            self.host_side.offer({each for each in own if each.port not in self.context.private_ports})
            return []
        # A port that went both ways would relay to itself for ever.
        listed = ports.endpoints(tuple(port for port in local or () if port not in self.publish))
        closed = {each for each in listed if not self._may_reach(each)}
        self.own_side.offer(listed - closed)
        taken = self.host_side.offer(ports.endpoints(self.publish))
        notices = [
            f"port {port} stays closed; see `autoiso explain localhost:{port}`" for port in {e.port for e in closed}
        ]
        return notices + [
            f"port {each.port} is taken on the host, so it is not published"
            for each in sorted(taken)
            if (each.kind, each.address) == (socket.SOCK_STREAM, ports.LOOPBACKS[0])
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
