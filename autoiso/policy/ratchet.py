"""What an edit of a marker does to its approval. A grant that leaves needs approval to return; a restriction stays."""

from autoiso.rules import keys
from autoiso.rules.keys import Key
from autoiso.rules.rule import Rule
from autoiso.state.approvals import Record


def after_seeing(record: Record, current: list[Rule]) -> Record:
    approved = {rule.statement for rule in record.approved}
    present = {rule.statement for rule in current}
    # An edited switch keeps its approved value, and the new one caps that.
    edited = {rule.key for rule in current if rule.key in keys.SWITCHES and rule.statement not in approved}
    withdrawn = [rule for rule in record.approved if rule.statement not in present and rule.key not in edited]
    unapproved = [rule for rule in current if rule.statement not in approved]
    held = {rule.statement: rule for rule in [*record.held, *withdrawn, *unapproved] if rule.key in keys.RESTRICTING}
    for rule in current:
        if rule.key in (Key.DENY, Key.PROTECT):
            held = {statement: old for statement, old in held.items() if old is rule or not _implies(rule, old)}
    kept = [rule for rule in current if rule.statement in approved]
    kept += [rule for rule in record.approved if rule.key in edited]
    return record._replace(approved=tuple(kept), held=tuple(held.values()))


def _implies(longer: Rule, shorter: Rule) -> bool:
    """A list that has only grown makes its earlier self redundant."""
    if longer.key is not shorter.key:
        return False
    start, rest = longer.texts[: len(shorter.texts)], longer.texts[len(shorter.texts) :]
    return start == shorter.texts and not any(text.startswith("!") for text in rest)
