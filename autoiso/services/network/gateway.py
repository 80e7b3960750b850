"""pasta carries any TCP and UDP to the host's network; nftables decides where to."""

import ipaddress
import json
import os
import signal
import socket
from contextlib import suppress

from autoiso.linux import namespaces, netlink, process
from autoiso.policy import locality
from autoiso.project import programs
from autoiso.services.context import Context
from autoiso.services.network.helper import NetworkHelper

# Addresses that no LAN uses. With its defaults, pasta would expose the host's loopback and ports.
_PASTA = (
    "--quiet --config-net --no-map-gw --no-dhcp --no-dhcpv6 --no-ra -t none -u none -T none -U none -I eth0 "
    "--mtu 65520 -a 192.0.0.2 -n 29 -g 192.0.0.1"
)
_PASTA_IPV6 = "-a fd61:7574:6f69::2 -g fd61:7574:6f69::1"
# pasta answers to the last source that it saw, so the kernel's probes, which have none, are dropped.
# Routes would not do: SO_BINDTODEVICE goes round them. The sandbox has no capability to change these.
_RULES = """
table inet autoiso
flush table inet autoiso
table inet autoiso {{
    set refused4 {{ type ipv4_addr . inet_service; flags dynamic; size 200; }}
    set refused6 {{ type ipv6_addr . inet_service; flags dynamic; size 200; }}
    chain refuse {{
        meta l4proto {{ tcp, udp }} add @refused4 {{ ip daddr . th dport }}
        meta l4proto {{ tcp, udp }} add @refused6 {{ ip6 daddr . th dport }}
        meta l4proto tcp reject with tcp reset
        reject with icmpx type admin-prohibited
    }}
{asking}
    chain out {{
        type filter hook output priority 0; policy drop;
        meta mark {refused} goto refuse
        oif lo accept
        ip6 saddr :: drop
        icmpv6 type {{ nd-neighbor-solicit, nd-neighbor-advert }} accept
        icmpv6 type {{ nd-router-solicit, mld-listener-report, mld2-listener-report }} drop
        ip6 daddr ::ffff:0:0/96 goto refuse
        {exceptions}
        ip daddr {{ {local4} }} {local}
        ip6 daddr {{ {local6} }} {local}
        {internet}
    }}
}}
"""
# A first packet is logged and dropped. The keeper sends it again with a mark, once it knows the verdict.
_ASKING = """
    chain unanswered {{
        type filter hook prerouting priority 0;
        iif != lo accept
        meta mark {passed} accept
        tcp flags & (syn | ack) != syn accept
        meta l4proto != {{ tcp, udp }} accept
        socket wildcard 0 accept
        socket wildcard 1 accept
        log group {group} drop
    }}
    chain nearby {{
        ip daddr {{ {never4} }} goto refuse
        ip6 daddr {{ {never6}, fd61:7574:6f69::/64 }} goto refuse
        {allowed}
        tcp flags & (syn | ack) == syn log group {group} drop
        meta l4proto udp log group {group}
        goto refuse
    }}
"""
LOG_GROUP, PASSED_MARK, REFUSED_MARK = 1, 1, 2


class PastaFailed(ConnectionError):
    pass


def _run_pasta(options: list[str], mark: list[str], passed: tuple[int, ...] = ()) -> int | None:
    """Returns its pid, once the namespace is set up. Only `mark` finds it, since pasta rewrites other arguments."""
    started = programs.output([programs.require("pasta"), *mark, *options], {}, passed=passed)
    return None if started is None else process.find_by_arguments(mark)


def _run_pasta_by_descriptors(options: list[str], mark: list[str], pid: int) -> int | None:
    """Debian 12's AppArmor profile lets pasta open no other process's namespaces. Later pastas close these."""
    user, net = (namespaces.open_of(pid, kind) for kind in ("user", "net"))
    try:
        named = ["--no-netns-quit", "--userns", f"/proc/self/fd/{user}", "--netns", f"/proc/self/fd/{net}"]
        return _run_pasta([*options, *named], mark, (user, net))
    finally:
        os.close(user)
        os.close(net)


class Gateway:
    def __init__(self, helper: NetworkHelper, context: Context, asks: bool) -> None:
        """Raises ConnectionError if it cannot be set up. The namespace then has only its loopback."""
        self.helper = helper
        self.context = context
        self.pidfd: int | None = None
        self.asks = asks
        self.allowed: set[tuple[str, int]] = set()  # These addresses and ports of the LAN are open.
        self.template: str | None = None
        self.changes = netlink.address_changes()
        self.refresh()

    def refresh(self) -> None:
        """Follow the host's addresses. The rules are replaced in one transaction."""
        with suppress(OSError):
            while self.changes.recv(1 << 16):
                pass
        try:
            self.helper.run([programs.require("nft"), "-f", "-"], self._rules())
            # pasta offers IPv6 only if it is started on an interface that has it.
            with_ipv6 = [a.interface for a in netlink.addresses() if a.network.version == 6 and a.network.is_link_local]
            if self.template is None or (self.template == "lo" and with_ipv6):
                self._start_pasta(socket.if_indextoname(with_ipv6[0]) if with_ipv6 else "lo")
        except OSError:
            self.close()
            raise

    def _rules(self) -> str:
        known = locality.networks()
        local4 = ipaddress.collapse_addresses(n for n in known if isinstance(n, ipaddress.IPv4Network))
        local6 = ipaddress.collapse_addresses(n for n in known if isinstance(n, ipaddress.IPv6Network))
        policy = self.context.policy
        closed = ", ".join(map(str, self.context.dialer.closed_ports()))
        exceptions = f"meta l4proto {{ tcp, udp }} th dport {{ {closed} }} goto refuse" if closed else ""
        verdicts = {True: "accept", False: "goto refuse"}
        return _RULES.format(
            asking=self._asking() if self.asks else "",
            refused=REFUSED_MARK,
            exceptions=exceptions,
            local4=", ".join(map(str, local4)),
            local6=", ".join(map(str, local6)),
            local="goto nearby" if self.asks else verdicts[policy.local.value is True],
            internet=verdicts[policy.internet.value is True],
        )

    def _asking(self) -> str:
        allowed = [
            f"{'ip6' if ':' in address else 'ip'} daddr {address} meta l4proto {{ tcp, udp }} th dport {port} accept"
            for address, port in sorted(self.allowed)
        ]
        return _ASKING.format(
            passed=PASSED_MARK,
            group=LOG_GROUP,
            never4=", ".join(each for each in locality.NEVER_OFFERED if ":" not in each),
            never6=", ".join(each for each in locality.NEVER_OFFERED if ":" in each),
            allowed="\n".join(allowed),
        )

    def _start_pasta(self, template: str) -> None:
        self.close()
        self.template = template
        options = [*_PASTA.split(), *(_PASTA_IPV6.split() if template != "lo" else ["-4"]), "-i", template]
        if os.getuid() == 0:
            options += ["--runas", "0:0"]  # As nobody, it could not enter the namespace.
        # AppArmor's profiles for pasta allow no pid file where ours would lie, so a random address marks the process.
        mark = ["-M", f"02:{os.urandom(5).hex(':')}"]
        self.helper.end_with_keeper(mark)
        inside = self.helper.pid
        pid = _run_pasta([*options, str(inside)], mark) or _run_pasta_by_descriptors(options, mark, inside)
        if pid is None:
            raise PastaFailed("pasta did not start")
        self.pidfd = process.open_pidfd(pid)

    def refusals(self) -> list[str]:
        """Each address and port that was refused since the last call."""
        nft, found = programs.require("nft"), []
        for part in json.loads(self.helper.run([nft, "--json", "list table inet autoiso"]))["nftables"]:
            for address, port in (element["concat"] for element in part.get("set", {}).get("elem", ())):
                found.append(f"[{address}]:{port}" if ":" in address else f"{address}:{port}")
        if found:
            self.helper.run([nft, "flush set inet autoiso refused4; flush set inet autoiso refused6"])
        return found

    def set_resting(self, is_resting: bool) -> None:
        """pasta wakes each second, with or without traffic."""
        if self.pidfd is not None:
            with suppress(ProcessLookupError):
                process.signal_by_pidfd(self.pidfd, signal.SIGSTOP if is_resting else signal.SIGCONT)

    def close(self) -> None:
        if self.pidfd is not None:
            process.kill(self.pidfd)
            os.close(self.pidfd)
            self.pidfd = None
