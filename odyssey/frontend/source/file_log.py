"""The files that a result was made from, so that the cache can tell whether it still holds."""

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from odyssey.diagnostics import Position, SourceError
from odyssey.frontend.source.files import load

# A path, and what was there: the digest of a text, the reason why it cannot be read, or no file.
FileState = tuple[str, bytes | str | None]

_CLOCK = re.compile("__(?:DATE|TIME)__")


class FileLog:
    """Reads files, and notes the state of each that it reads, or looks for and does not find."""

    def __init__(self) -> None:
        self.states: list[FileState] = []
        self._current: dict[str, bytes | str | None] = {}

    def load(self, path: Path) -> str:
        try:
            text = load(path)
        except SourceError as error:
            self.states.append((str(path), error.diagnostic.message))
            raise
        # cpp expands __DATE__ and __TIME__ anew each run. An empty digest matches no other.
        self.states.append((str(path), b"" if _CLOCK.search(text) else _digest(text)))
        return text

    def exists(self, path: Path) -> bool:
        """A file that is found must then be loaded, which logs it."""
        if not (found := os.path.isfile(path)):
            self.states.append((str(path), None))
        return found

    def find_included(self, name: str, folders: Sequence[Path], position: Position) -> Path:
        for folder in folders:
            if self.exists(path := folder / os.fsdecode(name.encode("latin-1"))):
                return path
        searched = ", ".join(dict.fromkeys(map(str, folders)))
        message = f"the included file {name} is in none of these folders: {searched}"
        raise SourceError("missing-include", message, position, "Name its folder with -I.")

    def are_unchanged(self, states: Sequence[FileState]) -> bool:
        return all(self._state(path) == state for path, state in states)

    def _state(self, path: str) -> bytes | str | None:
        if path not in self._current:
            try:
                self._current[path] = _digest(load(Path(path))) if os.path.isfile(path) else None
            except SourceError as error:
                self._current[path] = error.diagnostic.message
        return self._current[path]


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode("latin-1")).digest()
