"""Expected failures, and text that is safe to show on a terminal."""

import os

REFUSED = 125
NOT_EXECUTABLE = 126
NOT_FOUND = 127


class Refusal(Exception):
    """Something that autoiso will not do: the cause, and the next step."""

    def __init__(self, cause: str, hint: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.hint = hint

    def report(self) -> None:
        say(self.cause, *self.hint.splitlines())


class NoAnswer(Refusal):
    """Another process is stopped, or missed its deadline."""


def unsupported_platform(cause: str, hint: str = "Run `autoiso doctor` for the fix.") -> Refusal:
    return Refusal(f"unsupported-platform: {cause}", hint)


def unsupported_policy(cause: str, hint: str) -> Refusal:
    return Refusal(f"unsupported-policy: {cause}", hint)


def as_refusal(error: Refusal | OSError) -> Refusal:
    if isinstance(error, Refusal):
        return error
    place = f"{error.filename}: " if error.filename else ""
    return Refusal(f"{place}{error.strerror or error}", "Fix that and try again; `autoiso doctor` may help.")


def printable(text: str) -> str:
    """Escape control and invisible characters, so that a name cannot drive the terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def say(message: str, *details: str) -> None:
    lines = [f"autoiso: {printable(message)}\n", *(f"  {printable(line)}\n" for line in details)]
    try:
        os.write(2, "".join(lines).encode())
    except OSError:
        pass  # A closed stderr must not change the outcome.
