"""From a bash marker to its rules. Files that a sandbox could have made may add restrictions, but never grants."""

import os
import re

from autoiso.base import paths
from autoiso.base.errors import Refusal
from autoiso.policy import bash_options, expand
from autoiso.policy.bash_run import Run, is_plantable
from autoiso.project import resolve
from autoiso.rules.keys import Key
from autoiso.rules.parse import decode
from autoiso.rules.rule import Rule
from autoiso.state import path_sets
from autoiso.state.tickets import Inputs

_GRANTING = ("bind.", Key.ENV_PASS, Key.ENV_SET, "home.")
_HINT = "Correct the script or write the marker as TOML, then run `autoiso trust`."
_PIPED_ENV = r"(?:(?<![\w./$-])|(?<=bin/))env\s*\|(?!\|)"  # The program is meant, not a file such as .env.
_UNNAMED_VARIABLE = rf"(?m)^[^#\n]*?(\$\{{!\w+[^\[\w]|\bprintenv\b|\$\(env\b|{_PIPED_ENV}|\b(?:declare|local) -n\b)"


def evaluate(marker: str, content: bytes, inputs: Inputs) -> list[Rule]:
    script = decode(content, marker).replace("\r\n", "\n")
    env = _variables(marker, script, inputs)
    run = Run(marker, script, env, inputs)
    if run.fault:
        raise Refusal(f"{marker}:{run.fault}", _HINT)
    rules = bash_options.translate(run.words, marker, script, env)
    if not run.plantable:
        return rules
    # The script must grant the same in a second run, where the files that a sandbox controls do not exist.
    try:
        blind = bash_options.translate(Run(marker, script, env, inputs, blind=True).words, marker, script, env)
    except Refusal:
        blind = []  # The script cannot do without those files, so each of its grants counts as depending on them.
    differing = {rule.statement for rule in rules} ^ {rule.statement for rule in blind}
    spelled = _spelled_paths(marker, script, inputs)
    replacements = {}
    for rule in [*rules, *blind]:
        if rule.statement not in differing or not rule.key.startswith(_GRANTING):
            continue
        if rule.key.startswith("bind.") and rule.texts[0] in spelled and is_plantable(rule.texts[0]):
            continue  # The person read this path in the script, and a grant of a missing path is left out anyway.
        if not _only_protects(rule, os.path.dirname(marker)):
            raise Refusal(
                f"{rule.origin()}: what this grants depends on {run.plantable}, which a sandbox could have planted",
                "Name each granted path in the script, with no test of other files in a project.\n"
                "If no sandbox writes there any more, run `autoiso forget --writable`.",
            )
        replacements[rule] = rule._replace(key=Key.PROTECT, value=(bash_options.literal_entry(rule.texts[1]),))
    return [replacements.get(rule, rule) for rule in rules]


def _variables(marker: str, script: str, inputs: Inputs) -> dict[str, str]:
    """The script gets only the variables that it names, so any other way to read one would find it unset."""
    if unnamed := re.search(_UNNAMED_VARIABLE, script):
        line = script.count("\n", 0, unnamed.end(1) - 1) + 1
        raise Refusal(f"{marker}:{line}: `{unnamed[1]}` reads a variable that the script does not name as $NAME", _HINT)
    names = [name for name in bash_options.variables(script) if name not in ("PWD", "OLDPWD", "PATH", "args")]
    if re.search(r"\b(?:command -v|which|type|hash)\s", script):
        names.append("PATH")
    return {name: value for name in names if (value := inputs.variable(name)) is not None} | {"HOME": paths.home()}


def _spelled_paths(marker: str, script: str, inputs: Inputs) -> set[str]:
    found = set()
    text = re.sub(r"\$PWD\b|\$\{PWD\}|\$\(pwd\)", ".", script.replace('"', "").replace("'", ""))
    for word in set(re.findall(r"[^\s;()&|\[\]=]+", text)):
        if "*" not in word and "?" not in word:
            try:
                found.add(expand.absolute(word, os.path.dirname(marker), inputs))
            except expand.Unset:
                continue
    return found


def _only_protects(rule: Rule, folder: str) -> bool:
    """Whether the rule binds a part of the marker's own project read-only onto itself."""
    if rule.key != Key.BIND_READ or rule.texts[0] != rule.texts[1] or not paths.is_within(rule.texts[0], folder):
        return False
    return folder not in path_sets.COLLECTIONS and bool(resolve.locate(folder).project)
