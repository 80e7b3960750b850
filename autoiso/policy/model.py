"""A policy: what all the layers come to, with the origin of each part."""

from typing import NamedTuple

from autoiso.base import paths
from autoiso.policy import switches
from autoiso.policy.patterns import PatternList
from autoiso.rules import hosts
from autoiso.rules.schema import HOME_LISTS

READ, WRITE, DEVICE = "read", "write", "device"


class Grant(NamedTuple):
    path: str  # absolute, as spelled: it may lead through links
    access: str
    origin: str
    source: str = ""  # only a bash marker can show a path under another name
    optional: bool = False  # no notice if it is missing

    def describe(self) -> str:
        return f"{self.access} {f'{paths.shorten(self.source)} as ' if self.source else ''}{paths.shorten(self.path)}"


class Policy:
    def __init__(self, project: str) -> None:
        self.project = project
        self.grants: dict[str, Grant] = {}
        # Unapproved or withdrawn `read` rules: they grant nothing, but still make a writable path read-only.
        self.downgrades: dict[str, str] = {}
        self.pattern_lists: list[PatternList] = []
        self.switches = switches.defaults()
        self.publish: dict[int, str] = {}
        self.only_project = ""  # the origin of the rule, if there is one
        self.host_ceiling: tuple[str, ...] | None = None  # beyond which no prompt can allow a host
        self.env_passed: dict[str, str] = {}
        self.env_set: dict[str, tuple[str, str]] = {}
        self.whole: dict[str, str] = {}  # marked folders that are one project
        self.env_unset: dict[str, str] = {}
        self.home: dict[str, list[str]] = {name: [] for name in HOME_LISTS}
        self.home_env: dict[str, str] = {}
        self.programs: list[str] = []
        self.shared_logins: dict[str, str] = {}  # the agent, by the path of its login file
        self.additions: dict[str, str] = {}  # what the user's own profiles and config bring into the home
        self.own_home_paths: set[str] = set()
        self.own_env: set[str] = set()
        self.env_defaults: list[str] = []
        self.notices: list[str] = []

    def is_in_project(self, path: str) -> bool:
        return bool(self.project) and paths.is_within(path, self.project)

    def within_ceiling(self, listed: tuple[str, ...]) -> tuple[str, ...]:
        return listed if self.host_ceiling is None else hosts.intersect(listed, self.host_ceiling)

    def credential(self, name: str) -> bool | str:
        value: bool | str = self.switches[f"credentials.{name}"].value
        return value

    def writable_folders(self) -> list[str]:
        granted = [path for path, grant in self.grants.items() if grant.access == WRITE]
        return [self.project, *granted] if self.project else granted

    def permissions(self) -> dict[str, str]:
        """One line for each thing that is allowed or restricted, with the rule behind it."""
        lines = {grant.describe(): grant.origin for grant in self.grants.values()} | self.additions
        writable = set(self.writable_folders())
        for path, origin in self.downgrades.items():
            if not writable.isdisjoint(paths.lineage(path)):
                lines.pop(f"{WRITE} {paths.shorten(path)}", None)
                lines[f"{READ} {paths.shorten(path)}"] = origin
        for each in self.pattern_lists:
            lines |= each.permissions()
        lines |= {line: switch.origin for key, switch in self.switches.items() for line in switch.permissions(key)}
        lines |= {f"publish port {port}": origin for port, origin in self.publish.items()}
        lines |= {f"pass ${pattern}": origin for pattern, origin in self.env_passed.items()}
        lines |= {f"set {name}={value}": origin for name, (value, origin) in self.env_set.items()}
        lines |= {f"unset ${name}": origin for name, origin in self.env_unset.items()}
        lines |= {f"share the login of {agent}": "autoiso wrap" for agent in self.shared_logins.values()}
        lines |= {f"write all of {paths.shorten(folder)}": origin for folder, origin in self.whole.items()}
        return lines

    def identity(self) -> str:
        """Equal for two policies that one sandbox can serve."""
        lists = sorted({repr((each.action, [pattern[:3] for pattern in each.patterns])) for each in self.pattern_lists})
        return repr((sorted(self.permissions()), lists, self.home, self.programs))
