"""Keeping the terminal's answers about the clipboard from a sandbox."""

# These start the answers to OSC 52, and to kitty's own protocol.
_STARTS = (b"\x1b]52;", b"\x1b]5522;", b"\x9d52;", b"\x9d5522;")
_ENDS = (b"\a", b"\x1b", b"\x9c", b"\r", b"\x03")
_REMEMBERED = max(map(len, _STARTS)) - 1


class ClipboardFilter:
    """An answer keeps its start and its end, and loses the text between. So no key is ever held back."""

    def __init__(self) -> None:
        self.recent = b""
        self.is_in_answer = False

    def admit(self, keys: bytes) -> bytes:
        kept = b""
        while keys:
            if self.is_in_answer:
                ends = [index for index in map(keys.find, _ENDS) if index >= 0]
                keys, self.is_in_answer, self.recent = keys[min(ends, default=len(keys)) :], not ends, b""
                continue
            seen = self.recent + keys
            starts = [index + len(start) - len(self.recent) for start in _STARTS if (index := seen.find(start)) >= 0]
            length = min(starts, default=len(keys))
            kept += keys[:length] + b"c;" * bool(starts)
            keys, self.is_in_answer, self.recent = keys[length:], bool(starts), seen[-_REMEMBERED:]
        return kept
