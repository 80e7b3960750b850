"""Putting a sandbox's words and panes into a question, so that the person sees exactly what is asked."""

import shlex

from autoiso.base.errors import Refusal, printable
from autoiso.base.pane_messages import Join

MAX_SHOWN = 2000


def quoted(argv: list[str]) -> str:
    """Spells it as bash would read it. Control characters are escaped, in a form that plain text cannot imitate."""

    def quote(word: str) -> str:
        if word.isprintable():
            return shlex.quote(word)
        return "$'" + printable(word.replace("\\", "\\\\").replace("'", "\\'")) + "'"

    text = " ".join(map(quote, argv))
    if len(text) > MAX_SHOWN:
        raise Refusal(f"the command is longer than the {MAX_SHOWN:,} characters that can be shown", "Shorten it.")
    return text


def name_of(pane: Join) -> str:
    return f"pane {pane.tmux.id}" if pane.tmux else f"the terminal of process {pane.pid}"
