import runpy
from pathlib import Path

import pytest
import typer

from autoiso.cli.app import make_app

CHECKOUT = Path(__file__).parents[2]
GENERATOR = runpy.run_path(str(CHECKOUT / "tools/man/generate.py"))


def test_the_committed_page_is_up_to_date():
    assert (CHECKOUT / "docs/autoiso.1").read_text() == GENERATOR["page"](), "Run `make generated`."


def test_the_page_has_exactly_the_commands_and_options_that_typer_shows():
    entries = GENERATOR["page"]().replace(r"\-", "-").split(".SH COMMANDS")[1].split(".TP\n\\fBautoiso ")[1:]
    documented = {entry.partition("\\")[0]: entry for entry in entries}
    commands = {name: each for name, each in typer.main.get_command(make_app()).commands.items() if not each.hidden}
    assert documented.keys() == commands.keys()
    for name, command in commands.items():
        for parameter in command.params:
            for spelling in parameter.opts:
                if spelling.startswith("-"):
                    assert (rf"\fB{spelling}\fR" in documented[name]) != parameter.hidden, (name, spelling)


@pytest.mark.parametrize(
    ("text", "roff"),
    [
        ("plain words.", "plain words."),
        (".isolate marks\n  a tree", r"\&.isolate marks a tree"),
        ("'a' \\n ~", r"\(aqa\(aq \en \(ti"),
        ("Use `--yes`.", r"Use \fB\-\-yes\fR."),
        ("wait…", r"wait\[u2026]"),
    ],
)
def test_text_is_escaped(text, roff):
    assert GENERATOR["prose"](text) == roff
