"""What units were parsed to, kept on disk. A cache that cannot be used is as good as empty."""

import hashlib
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

import odyssey
from odyssey.frontend.source.lines import Line

_KEPT_SECONDS = 30 * 86_400


def key(lines: Sequence[Line], real8: bool) -> str:
    """All other options, and included files, have had their effect on the lines."""
    content = [
        (line.label, line.text, at.file, at.line, at.column, at.comments)
        for line in lines
        for at in [line.position]
    ]
    return hashlib.sha256(ascii((real8, content)).encode()).hexdigest()


def fetch(key: str) -> bytes | None:
    try:
        data = (_folder() / key).read_bytes()
    except OSError:
        return None
    return data[32:] if data[:32] == hashlib.sha256(data[32:]).digest() else None


def store(key: str, data: bytes) -> None:
    folder = _folder()
    with suppress(OSError):
        if not folder.is_dir():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            _remove_old_versions(folder.parent)
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
            file.write(hashlib.sha256(data).digest() + data)
        os.replace(file.name, folder / key)  # whole or not at all, whoever else is writing


def cache_folder() -> Path:
    return Path(os.environ.get("ODYSSEY_CACHE") or user_cache_path("odyssey"))


def _folder() -> Path:
    return cache_folder() / "units" / f"version-{_version()}"


@cache
def _version() -> str:
    """A digest of the code that decides what a unit is parsed to."""
    package = Path(odyssey.__file__).parent
    files = [
        package / "diagnostics.py",
        *package.glob("ir/*.py"),
        *package.glob("frontend/**/*.py"),
    ]
    code = b"".join(file.read_bytes() for file in sorted(files))
    return hashlib.sha256(sys.version.encode() + code).hexdigest()[:16]


def _remove_old_versions(parent: Path) -> None:
    for folder in parent.glob("version-*"):
        if folder.stat().st_mtime < time.time() - _KEPT_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)
