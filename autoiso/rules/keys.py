"""Every key that a rule can have. The values are stored in approvals, so none may change."""

from enum import StrEnum


class Key(StrEnum):
    USE = "use"
    PROJECT = "project"
    READ = "files.read"
    WRITE = "files.write"
    DEVICES = "files.devices"
    PROTECT = "files.protect"
    DENY = "files.deny"
    ONLY_PROJECT = "files.only_project"
    INTERNET = "network.internet"
    LOCAL = "network.local"
    PUBLISH = "network.publish"
    GIT = "credentials.git"
    GH = "credentials.gh"
    SSH_AGENT = "credentials.ssh_agent"
    GPG_AGENT = "credentials.gpg_agent"
    ALL_KEYS = "credentials.keys"
    API_KEY = "keys"
    ENV_PASS = "env.pass"
    ENV_SET = "env.set"

    MEMORY = "limits.memory"
    PROCESSES = "limits.processes"
    CPU = "limits.cpu"
    HOME_DOTFILES = "home.dotfiles"
    HOME_TOOLS = "home.tools"
    HOME_COMMANDS = "home.commands"
    HOME_SEED = "home.seed"
    HOME_APPROVALS = "home.approvals"
    HOME_CONVERSATIONS = "home.conversations"
    HOME_CACHES = "home.caches"
    HOME_HISTORY = "home.history"
    HOME_FOLDERS = "home.folders"
    HOME_PATH = "home.path"
    HOME_LOGINS = "home.logins"
    HOME_PROGRAMS = "home.programs"
    HOME_SET = "home.set"
    HOME_ENV = "home.env"

    CHECKPOINT_SIZE = "checkpoints.size"
    CHECKPOINT_AGE = "checkpoints.age"
    CHECKPOINTS_OFF = "checkpoints.off"

    # Only a bash marker's options come to these.
    BIND_READ = "bind.read"
    BIND_WRITE = "bind.write"
    BIND_DEVICES = "bind.devices"
    ENV_UNSET = "env.unset"

    # Only the administrator's file has these.
    REQUIRE = "require"
    BYPASS_WINDOW = "bypass.window"
    BYPASS_OFF = "bypass.off"
    BYPASS_PANE = "bypass.pane"
    BYPASS_OUTSIDE = "bypass.outside"

    @property
    def section(self) -> str:
        return self.rpartition(".")[0]

    @property
    def word(self) -> str:
        return self.rpartition(".")[2]


CREDENTIALS = tuple(key for key in Key if key.section == "credentials")
# Each of these has one value, ordered from closed to open.
SWITCHES = (Key.INTERNET, Key.LOCAL, *CREDENTIALS)
HOME_LISTS = (
    Key.HOME_DOTFILES,
    Key.HOME_TOOLS,
    Key.HOME_COMMANDS,
    Key.HOME_SEED,
    Key.HOME_APPROVALS,
    Key.HOME_CONVERSATIONS,
    Key.HOME_CACHES,
    Key.HOME_HISTORY,
    Key.HOME_FOLDERS,
    Key.HOME_PATH,
)
LIMITS = (Key.MEMORY, Key.PROCESSES, Key.CPU)
# A rule with one of these keys never grants, so it applies without approval.
ONLY_RESTRICTING = (Key.DENY, Key.PROTECT, Key.ONLY_PROJECT, Key.ENV_UNSET, *LIMITS)
# A rule with one of these keys can take something away, so it stays in force if it leaves its marker.
RESTRICTING = (Key.USE, Key.API_KEY, Key.READ, Key.BIND_READ, *ONLY_RESTRICTING, *SWITCHES)
