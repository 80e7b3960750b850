"""Prints the man page: autoiso.1.in, with the commands and options filled in from the code.

It reads the commands' own signatures, since the help that typer renders differs between its versions.
"""

import inspect
import re
import typing
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import typer
from typer.models import ArgumentInfo, OptionInfo

from autoiso.cli.app import make_app
from autoiso.launcher import options

TEMPLATE = Path(__file__).with_name("autoiso.1.in")
# roff would print the typographic form of most of these, which cannot be pasted into a shell.
ESCAPES = str.maketrans({"\\": r"\e", "-": r"\-", "'": r"\(aq", '"': r"\(dq", "`": r"\(ga", "~": r"\(ti", "^": r"\(ha"})


class Parameter(NamedTuple):
    """Both spellings are roff, and the description is plain text."""

    in_usage: str
    in_list: str
    description: str


def escape(text: str) -> str:
    escaped = text.translate(ESCAPES)
    return re.sub(r"[^\x00-\x7f]", lambda match: rf"\[u{ord(match[0]):04X}]", escaped)


def bold(text: str) -> str:
    return rf"\fB{escape(text)}\fR"


def italic(text: str) -> str:
    return rf"\fI{escape(text)}\fR"


def prose(text: str) -> str:
    """One line of roff, with `code` in bold."""
    line = ""
    for part in re.split(r"(`[^`]+`)", " ".join(text.split())):
        if re.fullmatch(r"`[^`]+`", part):
            line += bold(part.strip("`"))
        else:
            line += escape(part)
    if line.startswith("."):
        return rf"\&{line}"  # roff would take the line for a request.
    return line


def option(names: list[str], value: str | None, description: str) -> Parameter:
    suffix = ""
    if value:
        suffix = rf"\ {italic(value)}"
    shortest_first = sorted(names, key=len)
    return Parameter(
        f"[{bold(shortest_first[-1])}{suffix}]", ", ".join(map(bold, shortest_first)) + suffix, description
    )


def typer_option(name: str, kind: object, info: OptionInfo) -> Parameter:
    # Within Annotated, typer stores an option's first name as its default.
    names = [each for each in (info.default, *(info.param_decls or ())) if isinstance(each, str)]
    value = None
    if kind is not bool:
        value = info.metavar or name.upper()
    return option(names or ["--" + name.replace("_", "-")], value, info.help or "")


def typer_argument(parameter: inspect.Parameter, info: ArgumentInfo) -> Parameter:
    spelling = italic((info.metavar or parameter.name.upper()).strip("[]"))
    if parameter.default is parameter.empty:
        return Parameter(spelling, spelling, info.help or "")
    return Parameter(f"[{spelling}]", spelling, info.help or "")


def parameters_of(function: Callable[..., object]) -> list[Parameter]:
    """The options that are not hidden, and then the arguments."""
    named, positional = [], []
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        if parameter.annotation is typer.Context:
            continue
        if typing.get_origin(parameter.annotation) is typing.Annotated:
            kind, info = typing.get_args(parameter.annotation)
        elif parameter.default is parameter.empty:
            kind, info = parameter.annotation, typer.Argument()
        else:
            kind, info = parameter.annotation, typer.Option()
        if info.hidden:
            continue
        if isinstance(info, OptionInfo):
            named.append(typer_option(name, kind, info))
        else:
            positional.append(typer_argument(parameter, info))
    return named + positional


def launcher_parameters(program: str) -> list[Parameter]:
    named = [option([name], each.value, each.description) for name, each in options.OPTIONS[program].items()]
    return [*named, Parameter(f"[{bold('--')}] [{italic('CMD')}...]", "", "")]


def usage(name: str, parameters: list[Parameter]) -> str:
    return " ".join([bold(name), *(parameter.in_usage for parameter in parameters)])


def listed(parameters: list[Parameter]) -> list[str]:
    lines = []
    for parameter in parameters:
        if parameter.description:
            lines += [".TP", parameter.in_list, prose(parameter.description)]
    return lines


def entry(name: str, description: str, parameters: list[Parameter]) -> list[str]:
    lines = [".TP", usage(name, parameters), prose(description)]
    if details := listed(parameters):
        lines += [".RS", *details, ".RE"]
    return lines


def command_entries(group: typer.Typer) -> Iterator[str]:
    for command in group.registered_commands:
        if not command.hidden:
            name = command.name or command.callback.__name__.replace("_", "-")
            description = command.help or inspect.getdoc(command.callback)
            yield from entry(f"autoiso {name}", description, parameters_of(command.callback))
    for member in group.registered_groups:
        yield from command_entries(member.typer_instance)


def page() -> str:
    synopsis, launchers = [], []
    for program, description in options.DESCRIPTIONS.items():
        synopsis += [usage(program, launcher_parameters(program)), ".br"]
        launchers += entry(program, description, launcher_parameters(program))
    synopsis.append(f"{bold('autoiso')} {italic('COMMAND')} [{italic('OPTIONS')}]")
    sections = {
        "SYNOPSIS": synopsis,
        "OPTIONS": listed(parameters_of(make_app().registered_callback.callback)),
        "LAUNCHERS": launchers,
        "COMMANDS": command_entries(make_app()),
    }
    return re.sub(r"(?m)^@(\w+)@$", lambda match: "\n".join(sections[match[1]]), TEMPLATE.read_text())


if __name__ == "__main__":
    print(page(), end="")
