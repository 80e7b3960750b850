"""The certificates with which the broker ends TLS, and the bundle by which programs inside trust them."""

import os
import threading
from collections.abc import Iterable, Mapping

from autoiso.base import files, paths
from autoiso.linux import helpers
from autoiso.project import programs
from autoiso.state.instances import Instance
lazy from autoiso.services.broker import certificates

BUNDLE = f"{paths.INSIDE_SERVICES}/authorities.pem"
VARIABLES = (
    "SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS PIP_CERT GIT_SSL_CAINFO CARGO_HTTP_CAINFO "
    "DENO_CERT AWS_CA_BUNDLE"
).split()
_OF_THE_SYSTEM = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)
_NAME = "autoiso-certify"
_SECONDS = 60


def named_bundles(env: Mapping[str, str]) -> list[str]:
    return [path for path in dict.fromkeys(map(env.get, VARIABLES)) if path and os.path.isfile(path)]


def system_bundle() -> str | None:
    return next(filter(os.path.isfile, _OF_THE_SYSTEM), None)


def java_store() -> str | None:
    """Java reads no variable without printing a line about it, so its own file is covered."""
    java = programs.find("java")
    store = paths.real(f"{os.path.dirname(paths.real(java))}/../lib/security/cacerts") if java else ""
    return store if os.path.isfile(store) else None


def java_copy(instance: Instance) -> str:
    return f"{instance.folder}/java-authorities"


class Authority:
    def __init__(self, instance: Instance) -> None:
        self.instance = instance
        self.bundle = f"{instance.services}/{os.path.basename(BUNDLE)}"
        self.hosts: set[str] = set()
        self.trusted: set[str] = set()
        self.maker = 0
        self.lock = threading.Lock()

    def file_for(self, host: str) -> str:
        """It lies outside the sandbox's view."""
        return f"{self.instance.folder}/certificates/{paths.digest(host)}.pem"

    def trust(self, env: Mapping[str, str], others: list[str]) -> None:
        """The bundle has whatever the host's programs trust."""
        for path in filter(None, [system_bundle(), *named_bundles(env), *others]):
            if path not in self.trusted:
                self.trusted.add(path)
                blocks = (files.try_read(path, 16 << 20) or b"").split(b"-----BEGIN ")
                # Such a file may hold a client's key too.
                self._append(b"".join(b"-----BEGIN " + block for block in blocks if block.startswith(b"CERTIFICATE-")))

    def _append(self, certificates: bytes) -> None:
        with open(self.bundle, "ab") as file:
            file.write(certificates + b"\n")

    def begin(self, hosts: Iterable[str]) -> None:
        """Loading `cryptography` takes as long as a sandbox's start, so it goes on beside that."""
        with self.lock:
            if new := set(hosts) - self.hosts:
                self._wait()
                self.hosts |= new
                self.maker = helpers.start(_NAME, lambda: self._make(new), keep=[])

    def provide(self, hosts: Iterable[str]) -> None:
        self.begin(hosts)
        with self.lock:
            self._wait()

    def _wait(self) -> None:
        if self.maker:
            helpers.reap(_NAME, self.maker, _SECONDS)
            self.maker = 0

    def _make(self, hosts: set[str]) -> None:
        for host in hosts:
            authority, own = certificates.for_host(host)
            files.write(self.file_for(host), own, durable=False)
            self._append(authority)
        if os.path.exists(java_copy(self.instance)):
            store = certificates.java_store(files.read(self.bundle, 64 << 20) or b"")
            with open(java_copy(self.instance), "wb") as file:  # It is mounted, so it is written in place.
                file.write(store)
