"""What the person has answered for a project for good, and which of its remotes are their own."""

import json
from collections.abc import Iterable

from autoiso.base import files, paths
from autoiso.base.errors import Refusal

FORMAT = 1


class Answers:
    def __init__(self, project: str) -> None:
        self.folder = paths.project_dir(project)
        self.file = f"{self.folder}/answers.json"

    def _load(self) -> dict[str, dict[str, bool]]:
        try:
            stored = json.loads(files.read(self.file, 16 << 20) or b'{"answers": {}, "remotes": {}}')
            return {part: dict(stored[part]) for part in ("answers", "remotes")}
        except ValueError, KeyError, TypeError, Refusal:
            return {"answers": {}, "remotes": {"": False}}  # Everything is asked again.

    def _update(self, part: str, values: dict[str, bool]) -> None:
        with files.Lock(self.folder, "answers"):
            stored = self._load()
            stored[part] |= values
            files.write(self.file, json.dumps({"format": FORMAT, **stored}).encode())

    def all(self) -> dict[str, bool]:
        """Each key is a kind, a space and a subject."""
        return self._load()["answers"]

    def get(self, kind: str, subject: str) -> bool | None:
        return self.all().get(f"{kind} {subject}")

    def allowed(self, kind: str) -> list[str]:
        prefix = f"{kind} "
        return [key.removeprefix(prefix) for key, yes in self.all().items() if yes and key.startswith(prefix)]

    def set(self, kind: str, subject: str, allowed: bool) -> None:
        self._update("answers", {f"{kind} {subject}": allowed})

    def remove(self, kind: str, subject: str) -> bool:
        with files.Lock(self.folder, "answers"):
            stored = self._load()
            if stored["answers"].pop(f"{kind} {subject}", None) is None:
                return False
            files.write(self.file, json.dumps({"format": FORMAT, **stored}).encode())
        return True

    def forget(self) -> None:
        if self.all():
            with files.Lock(self.folder, "answers"):
                files.write(self.file, json.dumps({"format": FORMAT, **self._load(), "answers": {}}).encode())

    def note_remotes(self, urls: Iterable[str], persons_own: bool) -> None:
        """A remote is judged once, when first seen. After damage, none counts as the person's own."""
        known = self._load()["remotes"]
        if new := {url: persons_own and "" not in known for url in urls if url not in known}:
            self._update("remotes", new)

    def is_own_remote(self, url: str) -> bool:
        return self._load()["remotes"].get(url) is True
