import pwd
from types import SimpleNamespace

import pytest
import shellingham

from autoiso.host import shells


@pytest.mark.parametrize(
    ("variable", "passwd", "running", "expected"),
    [
        ("/bin/zsh", "/bin/fish", "bash", ["zsh", "bash"]),
        ("/bin/zsh", "/bin/fish", "zsh", ["zsh"]),
        ("/bin/sh", "/bin/fish", "bash", ["fish", "bash"]),
        ("", "/bin/fish", "sh", ["fish"]),
        ("", "/usr/sbin/nologin", "bash", ["bash"]),
        ("/bin/tcsh", "/bin/fish", "bash", ["tcsh", "bash"]),
    ],
)
def test_the_login_shell_and_the_running_one(monkeypatch, variable, passwd, running, expected):
    monkeypatch.setenv("SHELL", variable)
    monkeypatch.setattr(pwd, "getpwuid", lambda uid: SimpleNamespace(pw_shell=passwd))
    monkeypatch.setattr(shellingham, "detect_shell", lambda: (running, running))
    assert shells.in_use() == expected


def test_a_user_with_no_passwd_entry_and_no_shell(monkeypatch):
    def no_entry(uid):
        raise KeyError(uid)

    def no_shell():
        raise shellingham.ShellDetectionFailure

    monkeypatch.delenv("SHELL", raising=False)
    monkeypatch.setattr(pwd, "getpwuid", no_entry)
    monkeypatch.setattr(shellingham, "detect_shell", no_shell)
    assert shells.in_use() == []
