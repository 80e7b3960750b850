"""Fitting autoiso into shells, tmux and other programs."""

import difflib
import os
import shutil
from typing import Annotated

import typer

from autoiso.base import files, paths
from autoiso.base.errors import Refusal
from autoiso.cli.options import Yes
from autoiso.cli.terminal import ask, can_ask, confirm, require_host, show
from autoiso.guard import logins
from autoiso.host import blocks, comparison, shells, shims
from autoiso.host.blocks import Change
from autoiso.launcher import options
from autoiso.linux import walk
from autoiso.policy import permissions, profiles
from autoiso.project import programs
from autoiso.rules import editing, schema
from autoiso.rules.keys import Key
from autoiso.rules.parse import parse
from autoiso.rules.rule import Rule
from autoiso.state import path_sets
from autoiso.state.tickets import Inputs
lazy from autoiso.host import tmux

app = typer.Typer()

_OFFERED = {
    "caches": (Key.HOME_CACHES, "a new project downloads nothing that the host already has"),
    "history": (Key.HOME_HISTORY, "a new project starts with your shell history and zoxide's folders"),
}

Undo = Annotated[bool, typer.Option("--undo", help="Take it out again.")]
Indicator = Annotated[bool, typer.Option("--indicator", help='Start the prompt with "(isolated)" inside.')]


@app.command()
def setup(
    undo: Undo = False,
    shell: Annotated[
        list[str] | None, typer.Option(help="bash, zsh or fish, instead of your login shell and the running one.")
    ] = None,
    indicator: Indicator = False,
    yes: Yes = False,
) -> None:
    """Add one marked block to your shell's and tmux's config, and load it into a running tmux."""
    require_host("setup")
    has_tmux = programs.find("tmux") is not None
    if undo:
        # ZDOTDIR may have moved since the block was added.
        hooked = [*map(shells.startup_file, shells.SHELLS), f"{paths.home()}/.zshrc", *tmux.config_files()]
        changes = [blocks.without_block(path) for path in dict.fromkeys(hooked)]
    else:
        shell = shell or _shells_to_hook()
        changes = _hook_changes(shell, indicator)
        if has_tmux:
            changes.append(blocks.with_block(tmux.config_file(), tmux.config_lines()))
    is_complete = _apply([change for change in changes if change.before != change.after], yes)
    if has_tmux and (server := tmux.current_server()).is_alive():
        if undo:
            tmux.unload(server)
        else:
            tmux.load(server)
        show("The running tmux is updated; open panes stay as they are.")
    if not undo:
        _compare(shell or [])
        _offer_profiles(may_ask=can_ask() and not yes)
    if not is_complete:
        raise typer.Exit(1)


def _compare(names: list[str]) -> None:
    for program in filter(None, map(programs.find, dict.fromkeys(names))):
        for difference in comparison.differences(program):
            show(f"Inside, {os.path.basename(program)} differs: {difference.what}", "yellow")
            show(f"  {difference.fix}")


def _offer_profiles(may_ask: bool) -> None:
    config = f"{paths.config_dir()}/config.toml"
    for name, (key, gain) in _OFFERED.items():
        content = files.read(config) or b""
        if any(rule.key is Key.USE and rule.text == name for rule in parse(content, config, schema.CONFIG)):
            continue
        show(f'With use = ["{name}"] in {paths.shorten(config)}, {gain}.')
        show(f"  Every sandbox can then {permissions.GIVEN_AWAY[key]}.")
        if may_ask and ask("  Turn it on? [y/N]") in ("y", "yes"):
            files.rewrite(config, editing.with_items(content, config, Key.USE, [name]))


def _shells_to_hook() -> list[str]:
    """Says which of the person's shells cannot have a hook."""
    in_use = shells.in_use()
    advice = f"Hooks: {', '.join(shells.SHELLS)} (--shell)."
    if not in_use:
        show(f"Your shell has no hook, so `cd` will not isolate. {advice}", "yellow")
    for name in in_use:
        if name not in shells.SHELLS:
            show(f"There is no hook for {name}, so `cd` will not isolate there. {advice}", "yellow")
    return [name for name in in_use if name in shells.SHELLS]


def _hook_changes(names: list[str], indicator: bool) -> list[Change]:
    changes = []
    for name in dict.fromkeys(map(shells.check, names)):
        changes.append(blocks.with_block(shells.startup_file(name), shells.hook_lines(name, indicator, lasting=True)))
    if "bash" in names and (login_file := shells.bash_login_skips_bashrc()):
        show(f"Login shells get the hook once {paths.shorten(login_file)} reads ~/.bashrc.", "yellow")
    return changes


def _show_change(change: Change) -> None:
    if change.is_possible:
        show(paths.shorten(change.path))
    else:
        show(f"{paths.shorten(change.path)} is read-only; make this change at its source")
    old, new = ((content or b"").decode(errors="replace").splitlines() for content in (change.before, change.after))
    colours = {"+": "green", "-": "red"}
    for line in list(difflib.unified_diff(old, new, n=0))[2:]:
        if line[0] in colours:
            show(f"  {line[0]} {line[1:]}", colours[line[0]])


def _apply(changes: list[Change], yes: bool) -> bool:
    """False if some of them are left to the user."""
    for change in changes:
        _show_change(change)
    possible = [change for change in changes if change.is_possible]
    if possible:
        confirm("Make these changes?", yes)
        for change in possible:
            change.apply()
        show("Done. It applies to new shells.")
    elif not changes:
        show("Nothing to change.")
    return possible == changes


@app.command()
def hook(shell: Annotated[str, typer.Argument(help="bash, zsh or fish.")], indicator: Indicator = False) -> None:
    """Print the lines that load a shell's hook and completions."""
    print("\n".join(shells.hook_lines(shells.check(shell), indicator)))


@app.command()
def wrap(
    program: str,
    undo: Undo = False,
    share_login: Annotated[bool, typer.Option("--share-login", help="Use one login in every sandbox.")] = False,
) -> None:
    """Make a program always run isolated, in any folder."""
    require_host("wrap")
    if undo:
        files.remove(shims.path_of(program))
        path_sets.SHARED_LOGINS.discard(program)
        walk.remove_tree(logins.store(program))  # Each sandbox keeps its copy.
        show(f"{program} is no longer wrapped.")
        return
    if share_login:
        rules = profiles.load(Rule(Key.USE, program, "--share-login"), Inputs())
        if not any(rule.key == Key.HOME_LOGINS for rule in rules):
            raise Refusal(f"the profile {program} names no login file", "Add `logins` under [home] in a profile.")
    shims.create(program)
    if share_login:
        path_sets.SHARED_LOGINS.add(program)
    show(f"{program} now runs isolated. Log in inside, {'once' if share_login else 'once for each project'}.")
    if shutil.which(program) != shims.path_of(program):
        show(f"This needs {paths.shorten(paths.shims_dir())} first on PATH; the shell hook puts it there.", "yellow")


@app.command("tmux", hidden=True)
def load_plugin() -> None:
    """Load the plugin into the tmux server that runs this command."""
    tmux.load(tmux.current_server())


@app.command(hidden=True)
def complete(context: typer.Context, words: list[str]) -> None:
    """Print the completions of the last word. With none, the shell completes file names."""
    program, *before, word = words if len(words) > 1 else [*words, ""]
    commands = context.find_root().command.commands  # type: ignore[attr-defined]
    if os.path.basename(program) == "isolate":
        choices = profiles.names() if before[-1:] == ["--use"] else [*options.OPTIONS["isolate"], "--version"]
    elif not before and word.startswith("-"):
        choices = ["--version"]
    elif not before:
        choices = [name for name, command in commands.items() if not command.hidden]
    elif before[-1] in ("hook", "--shell") and not word.startswith("-"):
        choices = list(shells.SHELLS)
    else:
        choices = [*param.opts for param in getattr(commands.get(before[0]), "params", [])]
        choices = [name for name in choices if name.startswith("--")]
    for choice in choices:
        if choice.startswith(word) and (word or not choice.startswith("-")):
            print(choice)
