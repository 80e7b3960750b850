import os

from autoiso.keeper import accounts


def test_a_user_whom_only_a_directory_service_knows_is_added(monkeypatch):
    assert accounts.additions() == {}
    monkeypatch.setattr(accounts.files, "read_text", lambda _: "other:x:54321:54321::/:/bin/sh")
    lines = accounts.additions()["/etc/passwd"].splitlines()
    assert [line.split(":")[2] for line in lines] == ["54321", str(os.getuid())]
