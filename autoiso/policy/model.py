"""A policy: what all the layers come to, with the origin of each part."""

from typing import NamedTuple

from autoiso import paths

READ, WRITE, DEVICE = "read", "write", "device"


class Grant(NamedTuple):
    path: str  # absolute, as spelled: it may lead through links
    access: str
    origin: str


class Policy:
    def __init__(self, project: str) -> None:
        self.project = project
        self.grants: dict[str, Grant] = {}
        # Unapproved or withdrawn `read` rules: they grant nothing, but still make a writable path read-only.
        self.downgrades: dict[str, str] = {}
        self.env_passed: dict[str, str] = {}
        self.env_set: dict[str, tuple[str, str]] = {}
        self.whole: dict[str, str] = {}  # marked folders that are one project
        self.dotfiles: list[str] = []
        self.env_defaults: list[str] = []
        self.notices: list[str] = []

    def writable_folders(self) -> list[str]:
        granted = [path for path, grant in self.grants.items() if grant.access == WRITE]
        return [self.project, *granted] if self.project else granted

    def permissions(self) -> dict[str, str]:
        """One line for each thing that is allowed or restricted, with the rule behind it."""
        lines = {f"{grant.access} {paths.shorten(path)}": grant.origin for path, grant in self.grants.items()}
        writable = set(self.writable_folders())
        for path, origin in self.downgrades.items():
            if not writable.isdisjoint(paths.lineage(path)):
                lines.pop(f"{WRITE} {paths.shorten(path)}", None)
                lines[f"{READ} {paths.shorten(path)}"] = origin
        lines |= {f"pass ${pattern}": origin for pattern, origin in self.env_passed.items()}
        lines |= {f"set {name}={value}": origin for name, (value, origin) in self.env_set.items()}
        lines |= {f"write all of {paths.shorten(folder)}": origin for folder, origin in self.whole.items()}
        return lines

    def identity(self) -> str:
        """Equal for two policies that one sandbox can serve."""
        return repr((sorted(self.permissions()), self.dotfiles))
