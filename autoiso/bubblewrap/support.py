"""What this host can enforce, and why bubblewrap failed on it."""

import os
import re

from autoiso.base import files
from autoiso.base.errors import Refusal, unsupported_platform
from autoiso.linux import landlock
from autoiso.project import programs

_INSTALLERS = {
    "debian": "sudo apt install",
    "ubuntu": "sudo apt install",
    "fedora": "sudo dnf install",
    "rhel": "sudo dnf install",
    "arch": "sudo pacman -S",
    "suse": "sudo zypper install",
    "alpine": "doas apk add",
    "nixos": "nix profile install",
}
_APPARMOR_FIX = """\
AppArmor (Ubuntu 24.04 and later) may be blocking it. To allow this one program, save this line
as /etc/apparmor.d/bwrap, and run `sudo apparmor_parser -r /etc/apparmor.d/bwrap`:
  abi <abi/4.0>, profile bwrap {bwrap} flags=(unconfined) {{ userns, }}"""
_NAMESPACES_FIX = """\
Allow user namespaces: `sudo sysctl user.max_user_namespaces=15000`, and where it exists,
`sudo sysctl kernel.unprivileged_userns_clone=1`. In a container, its seccomp profile must allow them."""
_CONTAINER_FIX = """\
A container that masks parts of /proc cannot mount a new one, and the host's is never used instead.
Start it with `--security-opt systempaths=unconfined` (Docker) or `--security-opt unmask=ALL` (Podman)."""


def install_hint(package: str) -> str:
    names = re.findall(r"\w+", " ".join(re.findall(r"(?m)^ID(?:_LIKE)?=(.*)", files.read_text("/etc/os-release"))))
    installer = next((_INSTALLERS[name] for name in names if name in _INSTALLERS), None)
    if installer is None:
        return f"Install your distribution's {package} package."
    if package == "libseccomp" and ("apt" in installer or "zypper" in installer):
        package = "libseccomp2"
    if "nix" in installer:
        package = f"nixpkgs#{package}"
    return f"Install it: {installer} {package}"


def version_in(text: str) -> tuple[int, ...]:
    match = re.search(r"\d+(\.\d+)+", text)
    return tuple(map(int, match[0].split("."))) if match else ()


def version_of(*argv: str) -> tuple[int, ...]:
    return version_in((programs.output(list(argv), {}) or b"").decode(errors="replace"))


def bubblewrap() -> str:
    path = programs.find("bwrap")
    if path is None:
        raise unsupported_platform("bubblewrap (bwrap) is not installed", install_hint("bubblewrap"))
    return path


def diagnose(complaint: str) -> Refusal:
    said = complaint.strip().splitlines()[-1][:300] if complaint.strip() else "bubblewrap gave no reason"
    if "Microsoft" in files.read_text("/proc/sys/kernel/osrelease"):  # WSL2 writes it in lower case.
        return unsupported_platform("WSL1 has no namespaces", "Convert it: wsl --set-version DISTRIBUTION 2")
    if "uid map" in said or "loopback" in said:
        fix = _APPARMOR_FIX.format(bwrap=programs.find("bwrap"))
        return unsupported_platform(f"bubblewrap may not use its user namespace ({said})", fix)
    if "new namespace" in said:
        return unsupported_platform(f"user namespaces are blocked ({said})", _NAMESPACES_FIX)
    if "mount proc" in said or "make / slave" in said or "pivot_root" in said:
        return unsupported_platform(f"the mounts were refused, as in a container ({said})", _CONTAINER_FIX)
    if "Unknown option" in said:
        return unsupported_platform(f"bubblewrap is too old ({said})", "Install version 0.6.1 or later.")
    return unsupported_platform(f"the sandbox did not start ({said})")


def scopes_abstract_sockets() -> bool:
    return landlock.abi() >= landlock.SCOPING_ABI


def missing_for_gateway() -> str | None:
    lacking = next((name for name in ("pasta", "nft") if not programs.find(name)), None)
    return lacking or (None if os.access("/dev/net/tun", os.R_OK | os.W_OK) else "/dev/net/tun")


def gateway_fix(lacking: str) -> str:
    package = {"pasta": "passt", "nft": "nftables"}.get(lacking)
    return install_hint(package) if package else "Let users open it: sudo chmod 666 /dev/net/tun"
