"""What a keeper leaves for the launcher of a pane that its sandbox has opened."""

import marshal

from autoiso.base import files
from autoiso.base.errors import Refusal
from autoiso.base.pane_messages import Flags
from autoiso.base.values import Value


class Order(Value):
    ticket_file: str
    cwd: str
    flags: Flags
    # The sandbox has chosen these, so they are used only inside.
    folder: str
    command: str
    variables: dict[str, str]

    def save(self, file: str) -> None:
        files.write(file, marshal.dumps(self.fields()), durable=False)

    @classmethod
    def load(cls, file: str) -> Order:
        content = files.read(file, 16 << 20)
        if content is None:
            raise Refusal("a sandbox opened this pane, and it cannot be opened again", "Open a new one.")
        return cls(**marshal.loads(content))
