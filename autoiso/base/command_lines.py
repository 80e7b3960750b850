"""Reading a shell's command line, as far as a change of folder needs it. Nothing here decides what may run."""

import os
import re
import shlex

_MOVE = re.compile(r"\s*(?:(?:builtin|command|and)\s+)?(?:cd|pushd|popd|prevd|nextd|z|zi)\b")
_WORDS = r"""(?:[^;&\n'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*"|(?<=>)&)+"""
_SETS_A_VARIABLE = re.compile(r"\s*(?:export|declare|typeset|set|read)\b|\s*\w+=")
_EXCURSION = re.compile(
    r"""(?s)(\(\s*)?\b(?:cd|pushd) +((?:"[^"]*"|'[^']*'|[^\s;&|)>])+)(?: *>\s*/dev/null)?(?: *\|\| *\w+)?"""
    r"""\s*(?:&&|;\s*and\b|[;\n])\s*(.+?)"""
    r"""(?(1)\s*\)(?=\s*(?:[;&|\n]|\Z))|(?:\s*(?:&&|[;\n])\s*(?:cd|popd)\b[^;\n]*)?(?=\s*[;\n]\s*(?:done|end)\b))"""
)


def after_the_cd(line: str, folder: str) -> str | None:
    """What has not run. What came before may hold a secret, so this is None where the two cannot be told apart."""
    commands = list(re.finditer(rf"{_WORDS}(?:&&|;\s*and\b|[;\n&]|\Z)", line))
    # Of two commands, the second is harmless to offer even if it is the function that changed folder.
    moves = [each for each in commands if _MOVE.match(each[0])] or (commands[:1] if len(commands) <= 2 else [])
    name = rf"(?<![\w.-]){re.escape(os.path.basename(folder))}['\"/]*\s*(?:[;&]|\Z)"
    naming = [each for each in moves if re.search(name, each[0])]
    names_folder = bool(moves) and naming == moves[:1]
    if not (len(moves) == 1 or names_folder) or "||" in moves[0][0]:
        return None
    if moves[0][0].count("(") > moves[0][0].count(")"):
        return None  # The rest would start in the middle of a substitution.
    # Otherwise that command may have gone elsewhere, and a later function here.
    later = [each[0] for each in commands[:-1] if each.start() > moves[0].start()]
    return line[moves[0].end() :].strip() if names_folder or not any(map(_SETS_A_VARIABLE.match, later)) else None


def is_loop(line: str) -> bool:
    return re.search(r"(?s)(?:^|[;&|\n])\s*(?:for|while|until)\s.*\b(?:cd|pushd)\s.*\b(?:done|end)\b", line) is not None


def with_auto_isolate(line: str, folder: str) -> str:
    """The line, with its excursion into a project as one isolated command."""
    found = _EXCURSION.search(line)
    if found is None:
        return f"env -C {shlex.quote(folder)} auto-isolate COMMAND"
    command = found[3] if not re.search(r"[;&|<>*?\n]", found[3]) else f"sh -c {shlex.quote(found[3])}"
    before, isolated = line[: found.start()], f"env -C {found[2]} auto-isolate {command}"
    return before + (f"({isolated})" if before.endswith(("$", "<")) else isolated) + line[found.end() :]
