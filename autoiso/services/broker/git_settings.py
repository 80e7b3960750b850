"""The git settings that send a project's https remotes to the broker.

The host name stays, which gh needs. A credential helper would have printed the token inside.
"""

from typing import NamedTuple

from autoiso.base import files
from autoiso.guard.git.settings import Setting, serialize
from autoiso.project import remotes
from autoiso.state.answers import Answers

NAME = "gitconfig"


class GitSettings(NamedTuple):
    project: str
    folder: str  # seen inside
    broker: str  # its address, with this sandbox's password; "" if git may use no credential

    def update(self, persons_own: bool = False) -> None:
        """`persons_own`: no sandbox can have added a remote that is new."""
        found = remotes.of_project(self.project)
        Answers(self.project).note_remotes((remote.url for remote in found), persons_own)
        settings: list[Setting] = []
        for remote in (remote for remote in found if remote.is_https and self.broker):
            settings.append((f"url.http://{remote.host}/{remote.path}.insteadof", remote.url))
            settings += [(f"http.http://{remote.host}/.proxy", self.broker)]
            settings += [(f"http.http://{remote.host}/.proxyauthmethod", "basic")]
        content = serialize(list(dict.fromkeys(settings)))
        if files.read(f"{self.folder}/{NAME}") != content:
            files.write(f"{self.folder}/{NAME}", content, durable=False)
