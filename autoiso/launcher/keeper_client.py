"""The one client of a keeper's socket, for launchers, commands and other keepers."""

from autoiso.base.errors import NoAnswer
from autoiso.base.pane_messages import Refused
from autoiso.base.wire import Channel, FromHost
from autoiso.linux import process

# The keeper answers some requests by itself, and others only once the guard has, which may be searching a large tree.
QUICK_SECONDS, GUARDED_SECONDS = 7, 90


class KeeperClient:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.pid = channel.peer_pid()

    @classmethod
    def connect(cls, socket: str) -> KeeperClient | None:
        channel = Channel.connect(socket)
        return cls(channel) if channel else None

    def ask[Reply: FromHost](
        self, request: FromHost, reply: type[Reply], seconds: float = QUICK_SECONDS
    ) -> Reply | None:
        self.channel.send(request)
        return self.reply(reply, seconds=seconds)

    def reply[Reply: FromHost](self, *kinds: type[Reply], seconds: float) -> Reply | None:
        """Returns None if the keeper is gone."""
        if not process.wait_for_answer(self.channel.fileno(), self.pid, seconds):
            hint = "End that sandbox with `autoiso stop` in its project."
            raise NoAnswer(f"a sandbox's keeper, process {self.pid}, does not answer", hint)
        message = self.channel.receive(Refused, *kinds)
        if isinstance(message, Refused):
            raise message.as_refusal()
        return message if isinstance(message, kinds) else None

    def close(self) -> None:
        self.channel.close()


def ask[Reply: FromHost](
    socket: str, request: FromHost, reply: type[Reply], seconds: float = QUICK_SECONDS
) -> Reply | None:
    """Asks on a connection of its own."""
    keeper = KeeperClient.connect(socket)
    if keeper is None:
        return None
    try:
        return keeper.ask(request, reply, seconds)
    finally:
        keeper.close()
