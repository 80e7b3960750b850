"""What never comes along by a rule: credentials, and what programs remember of other work."""

import os
import re

from autoiso.base import paths

_STORES = (
    ".ssh .gnupg .password-store .pki .aws .azure .kube .docker .oci .gsutil .1password .mozilla .thunderbird .netrc "
    ".pgpass .my.cnf .pypirc .s3cfg .boto .vault-token .authinfo .Xauthority .claude.json .config/gcloud .config/op "
    ".config/rclone .config/sops .config/age .config/google-chrome .config/chromium .config/BraveSoftware "
    ".config/github-copilot .local/share/keyrings .local/share/kwalletd .local/share/gopass"
).split()
_GENERAL = (
    ". .local .local/share .local/state .local/opt .local/lib .config .cache .var opt go src Applications Desktop "
    "Documents Downloads"
).split()
_STATE = re.compile(
    r"(?i)\.git|\.?(?:\w+_)?hist(?:ory|file)|\.zhistory|\.zcompdump.*|\.?(?:zsh_)?sessions?|\.?viminfo"
    r"|\.netrwhist|\.?(?:undo|swa?p|backup|tmp|view|cache|log)(?:s|dir|files?)?|.*\.(?:zwc|sw[op]|log|sqlite3?|db)"
    r"|__pycache__|shada"
)
_CREDENTIAL = re.compile(
    r"(?i)\.env(?:\..*)?|.*\.(?:key|p12|pfx|kdbx|keystore|gpg|age|ovpn|tfstate|tfvars)|id_\w+|\.?pgpass|\.?netrc|hosts\.yml"
    r"|\.?(?:git-)?credentials|kubeconfig"
)
_ABOUT_SECRETS = re.compile(
    r"(?i)(?:^|[._-])(?:secret|token|passw(?:or)?d|pass|credential|cred|o?auth|cookie|(?:api)?key)s?(?:$|[._-])"
)
_DATA_SUFFIXES = (".txt", ".csv", ".env", ".b64")
_CREDENTIAL_DATA = re.compile(
    r"(?i)\.?(?:secrets?|credentials?|creds|o?auth|cookies|passwords)\.(?:json|ya?ml|toml|ini)"
)


def stores() -> list[str]:
    return [*(f"{paths.home()}/{name}" for name in _STORES), paths.state_dir(), paths.runtime_dir()]


def is_in_store(real: str) -> bool:
    """Some of them have programs in a folder of their own."""
    store = next((store for store in stores() if paths.is_within(real, store) or paths.is_within(store, real)), None)
    return store is not None and real[len(store) + 1 :].partition("/")[0] not in ("bin", "completions")


def is_general(folder: str) -> bool:
    """Such a folder holds the files of many programs, so it is never one's installation."""
    named = [os.environ.get(f"XDG_{kind}_HOME", "").rstrip("/") for kind in ("CONFIG", "DATA", "STATE", "CACHE")]
    is_system = folder.count("/") < 2 or folder == "/var/tmp"
    return (
        is_system
        or paths.is_within(paths.home(), folder)
        or folder in named
        or os.path.relpath(folder, paths.home()) in _GENERAL
    )


def is_state(name: str) -> bool:
    return _STATE.fullmatch(name) is not None


def is_credential(name: str, content: bytes) -> bool:
    """A script or a plugin may well be called `token`."""
    if _CREDENTIAL.fullmatch(name) or _CREDENTIAL_DATA.fullmatch(name):
        return True
    is_data = name.endswith(_DATA_SUFFIXES) or ("." not in name[1:] and len(content[:4096].split()) <= 2)
    return is_data and _ABOUT_SECRETS.search(name) is not None and not content.startswith(b"#!")


def is_folder_of_credentials(name: str) -> bool:
    return re.fullmatch(r"(?i)\.?(?:secrets?|credentials|creds|passwords|ssh|gnupg|aws)", name) is not None
