import inspect
import itertools

import pytest

from autoiso.cli import app, grants, listing, plain, requests, views

COMMANDS = {"status": views, "explain": views, "ps": listing, "allow": grants, "requests": requests}
WORDS = ["--json", "--yes", "-y", "--once", "--write", "-w", "--popup", "--", "x", ""]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_line_means_the_same_with_and_without_typer(command, monkeypatch):
    signature, calls = inspect.signature(getattr(COMMANDS[command], command)), []

    def record(*values, **named):
        bound = signature.bind(*values, **named)
        bound.apply_defaults()
        calls.append(bound.arguments)

    monkeypatch.setattr(COMMANDS[command], command, record)
    for words in (each for length in range(3) for each in itertools.product(WORDS, repeat=length)):
        if plain.run([command, *words]):
            app.make_app(command)([command, *words], standalone_mode=False)
            assert calls[-2] == calls[-1], words
    assert calls
