"""Requests that nobody answered while their sandbox ran. Each is a command that the person can still have run."""

import json
from typing import NamedTuple

from autoiso.base import files, paths
from autoiso.base.keeper_messages import Question, RequestedCommand

FORMAT = 1
MAX_FOR_A_PROJECT = 20


class StoredRequest(NamedTuple):
    project: str
    question: Question


def _folder() -> str:
    return f"{paths.state_dir()}/requests"


def _file(project: str, question: Question) -> str:
    return f"{_folder()}/{paths.digest(project)}.{paths.digest(f'{question.kind} {question.subject}')}.json"


def store(project: str, question: Question) -> None:
    assert question.command
    if sum(name.startswith(paths.digest(project)) for name in files.names(_folder())) < MAX_FOR_A_PROJECT:
        fields = question.fields() | {"command": question.command.fields()}
        content = json.dumps({"format": FORMAT, "project": project, "question": fields}).encode()
        try:
            files.write(_file(project, question), content, durable=False)
        except OSError:
            pass  # With a full disk, the sandbox has to ask again.


def remove(project: str, question: Question) -> None:
    files.remove(_file(project, question))


def waiting() -> list[StoredRequest]:
    found = []
    for name in files.names(_folder()):
        try:
            stored = json.loads(files.try_read(f"{_folder()}/{name}") or b"")
            fields = stored["question"] | {"command": RequestedCommand(**stored["question"]["command"])}
            found.append(StoredRequest(stored["project"], Question(**fields)))
        except ValueError, KeyError, TypeError:
            continue  # A crash cut it short.
    return found
