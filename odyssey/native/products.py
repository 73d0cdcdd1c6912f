"""The products of a build, which are held as bytes and kept in the cache.

A tool or the loader gets a private copy in a scratch folder. So the cache can lose any entry at
any time, even during a build.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from odyssey import cache


def fingerprint(files: Iterable[Path]) -> str:
    """A digest of the names and the contents of those files that exist."""
    digests = [(str(f), hashlib.sha256(f.read_bytes()).digest()) for f in files if f.is_file()]
    return hashlib.sha256(repr(digests).encode()).hexdigest()


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """In the cache's folder if that can be written, since /tmp may forbid loading libraries."""
    try:
        parent = cache.cache_folder().absolute()
        parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        scratch = TemporaryDirectory(prefix="scratch-", dir=parent)
    except OSError:
        scratch = TemporaryDirectory()
    with scratch as folder:
        yield Path(folder)


def cached(name: str, inputs: object, make: Callable[[Path], object]) -> bytes:
    """The contents of the file that `make` writes, unless the cache has them for these inputs."""
    key = cache.key(name.encode(), repr(inputs).encode())
    if (product := cache.fetch(key)) is None:
        with scratch_folder() as folder:
            make(folder / name)
            product = (folder / name).read_bytes()
        cache.store(key, product)
    return product
