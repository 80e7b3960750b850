"""Which addresses and names are local rather than the internet."""

import ipaddress
from enum import Enum

from autoiso.base import files
from autoiso.linux import netlink

type Network = ipaddress.IPv4Network | ipaddress.IPv6Network

DNS_PORTS = (53, 853, 5353, 5355)
_RANGES = (
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/29 192.168.0.0/16 "
    "224.0.0.0/4 255.255.255.255/32 ::/127 64:ff9b:1::/48 fc00::/7 fe80::/10 fec0::/10 ff00::/8"
)
# No server on the internet is asked about names under these.
_SUFFIXES = (".home", ".home.arpa", ".internal", ".lan", ".local", ".localdomain", ".localhost")


# A cloud's metadata service lies at a link-local address, and the rest are no single machine.
NEVER_OFFERED = (
    "0.0.0.0/8 169.254.0.0/16 192.0.0.0/29 224.0.0.0/4 255.255.255.255/32 fd00:ec2::/32 fe80::/10 ff00::/8".split()
)


class Place(Enum):
    LOOPBACK = "loopback"
    LAN = "lan"
    INTERNET = "internet"

    @property
    def kind_of_answer(self) -> str:
        return "host" if self is Place.INTERNET else "local"


def networks() -> list[Network]:
    """The private and link-local ranges, and the host's own prefixes as they are now."""
    return [*map(ipaddress.ip_network, _RANGES.split()), *(address.network for address in netlink.addresses())]


def parse(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(text.strip("[]").partition("%")[0])
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, ipaddress.IPv6Address) else address


def is_local(text: str, known: list[Network]) -> bool:
    address = parse(text)
    return address is not None and any(address in network for network in known)


def place_of_address(text: str, known: list[Network]) -> Place:
    address = parse(text)
    if address is not None and address.is_loopback:
        return Place.LOOPBACK
    return Place.LAN if is_local(text, known) else Place.INTERNET


def may_be_offered(text: str) -> bool:
    return not is_local(text, list(map(ipaddress.ip_network, NEVER_OFFERED)))


def subject(name: str, port: int) -> str:
    """How a port of this machine or the LAN is named in a question, and in its answer."""
    address = parse(name)
    if f".{name}".endswith(".localhost") or str(address) in ("127.0.0.1", "::1"):
        return f"localhost:{port}"
    return f"[{address}]:{port}" if address and address.version == 6 else f"{address or name}:{port}"


def presumed_place(name: str) -> Place:
    """Where a name or an address leads, as far as that is known without looking it up."""
    if f".{name}".endswith(".localhost"):
        return Place.LOOPBACK
    if address := name if parse(name) else address_in_hosts_file(name):
        return place_of_address(address, networks())
    return Place.LAN if has_local_suffix(name) else Place.INTERNET


def has_local_suffix(name: str) -> bool:
    return f".{name}".endswith(_SUFFIXES)


def address_in_hosts_file(name: str) -> str | None:
    rows = (line.partition("#")[0].lower().split() for line in files.read_text("/etc/hosts").splitlines())
    return next((row[0] for row in rows if name in row[1:]), None)


def resolver_settings(keyword: str) -> list[str]:
    lines = (line.split() for line in files.read_text("/etc/resolv.conf").splitlines())
    return [*words[1:] for words in lines if words[:1] == [keyword]]
