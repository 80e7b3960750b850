"""Which addresses and names are local rather than the internet."""

import ipaddress

from autoiso.bubblewrap import support
from autoiso.linux import netlink

Network = ipaddress.IPv4Network | ipaddress.IPv6Network

DNS_PORTS = (53, 853, 5353, 5355)
_RANGES = (
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/29 192.168.0.0/16 "
    "224.0.0.0/4 255.255.255.255/32 ::/127 fc00::/7 fe80::/10 fec0::/10 ff00::/8"
)
# No server on the internet is asked about names under these.
_SUFFIXES = (".home", ".home.arpa", ".internal", ".lan", ".local", ".localdomain", ".localhost")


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


def has_local_suffix(name: str) -> bool:
    return f".{name}".endswith(_SUFFIXES)


def in_hosts_file(name: str) -> bool:
    return any(
        name in line.partition("#")[0].lower().split()[1:] for line in support.read_text("/etc/hosts").splitlines()
    )


def resolver_settings(keyword: str) -> list[str]:
    lines = (line.split() for line in support.read_text("/etc/resolv.conf").splitlines())
    return [word for words in lines if words[:1] == [keyword] for word in words[1:]]
