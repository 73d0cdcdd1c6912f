"""Results kept on disk between runs. A cache that cannot be used is as good as empty."""

import hashlib
import os
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from odyssey.diagnostics import UsageError
from odyssey.sizes import byte_count

_DEFAULT_LIMIT = "1G"
_CHECKSUM_BYTES = 32
_LEDGER = "sizes"  # the total after the last trim, and each entry since: it spares most scans
_SUBFOLDERS = ("entries", "native", "units")  # all that is ours to delete; releases share them


def cache_folder() -> Path:
    return Path(os.environ.get("ODYSSEY_CACHE") or user_cache_path("odyssey"))


def key(*parts: bytes) -> str:
    """Names an entry by all that it depends on. Odyssey's own code is added here."""
    digest = hashlib.sha256(code_digest())
    for part in parts:
        digest.update(len(part).to_bytes(8))
        digest.update(part)
    return digest.hexdigest()


@cache
def code_digest() -> bytes:
    digest = hashlib.sha256(sys.version.encode())
    for folder, subfolders, names in os.walk(os.path.dirname(__file__)):
        subfolders[:] = sorted({*subfolders} - {"__pycache__"})
        for name in sorted(names):
            with open(os.path.join(folder, name), "rb", buffering=0) as file:
                digest.update(file.read())
    return digest.digest()


def fetch(key: str) -> bytes | None:
    """None if the entry is absent or damaged."""
    path = cache_folder() / "entries" / key
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    mark_used(path)
    checksum, data = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
    return data if checksum == _checksum(key, data) else None


def store(key: str, data: bytes) -> None:
    """Whoever stores entries calls `trim` when it is done."""
    folder = os.path.join(root := cache_folder(), "entries")
    with suppress(OSError):
        if not os.path.isdir(folder):
            os.makedirs(folder, mode=0o700, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=folder)
        with open(descriptor, "wb") as file:
            file.write(_checksum(key, data) + data)
        os.replace(draft, os.path.join(folder, key))  # whole or not at all, whoever else is writing
        with open(os.path.join(root, _LEDGER), "ab") as ledger:
            ledger.write(b"%d\n" % (len(data) + _CHECKSUM_BYTES))


def _checksum(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode() + data).digest()


def mark_used(path: Path) -> None:
    with suppress(OSError):
        os.utime(path)


def trim() -> None:
    """Delete the entries that were used longest ago, until the rest are within the limit."""
    given = os.environ.get("ODYSSEY_CACHE_SIZE") or _DEFAULT_LIMIT
    if (room := byte_count(given)) is None:
        raise UsageError(f"ODYSSEY_CACHE_SIZE, {given}, is not a size such as 200M or 1.5G.")
    ledger = cache_folder() / _LEDGER
    with suppress(OSError, ValueError):
        total, *added = ledger.read_text().split()
        if total.startswith("=") and int(total[1:]) + sum(map(int, added)) <= room:
            return
    entries = []
    for subfolder in _SUBFOLDERS:
        for folder, _, names in os.walk(cache_folder() / subfolder):
            for path in (os.path.join(folder, name) for name in names):
                with suppress(OSError):  # another process may have deleted it
                    status = os.stat(path)
                    entries.append((status.st_mtime_ns, status.st_size, path))
    total_size = sum(size for _, size, _ in entries)
    wanted = room if total_size <= room else room * 0.9  # so that the next run need not trim again
    for _, size, path in sorted(entries):
        if total_size > wanted:
            total_size -= size
            with suppress(OSError):
                os.remove(path)
    with suppress(OSError):
        ledger.write_text(f"={total_size}\n")
