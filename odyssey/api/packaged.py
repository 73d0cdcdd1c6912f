"""The libraries of a packaged model. This module runs from the copy that the package holds.

The pickles are written along with that copy, so their format needs no version.
"""

import ctypes
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from odyssey.api.builds import Built
from odyssey.native.float_mode import float_mode_kept

BUILT, NEEDED = "built", "needed"  # the folders for each mode, and for the libraries that they need
_ROOT, _FOLDER = __name__.removesuffix(".api.packaged"), Path(__file__).parents[1]


@contextmanager
def loading_folder(needed: tuple[str, ...]) -> Iterator[Path]:
    """First loads those shared libraries: the machine's own, which may be newer, or else ours."""
    for name in needed:
        with float_mode_kept():
            try:
                ctypes.CDLL(name)
            except OSError:
                ctypes.CDLL(str(_FOLDER / NEEDED / name))
    with TemporaryDirectory() as folder:
        yield Path(folder)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        first, dot, rest = module.partition(".")
        return super().find_class(_ROOT + dot + rest if first == "odyssey" else module, name)


@dataclass(frozen=True)
class Packaged:
    is_fresh: bool

    def build(self, mode: str) -> Built:
        with (_FOLDER / BUILT / f"{mode}.pickle").open("rb") as file:
            built: Built | Exception = _Unpickler(file).load()
        if isinstance(built, Exception):
            raise built
        image = (_FOLDER / BUILT / f"{mode}.so").read_bytes()
        return replace(built, binary=replace(built.binary, image=image))
