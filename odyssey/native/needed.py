"""The shared libraries that compiled code needs, and that another machine may lack."""

import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

from odyssey.native.products import scratch_folder

# Every Linux has these, and they must be its own.
_EVERYWHERE = re.compile(r"(libc|libm|libmvec|libdl|librt|libutil|libpthread|libgcc_s)\.so.*")


def needed_libraries(images: Iterable[bytes]) -> dict[str, Path]:
    """Their files by name, each after those that it needs. Empty on a system without ldd."""
    found: dict[str, Path] = {}
    with scratch_folder() as folder:
        for image in images:
            (folder / "library.so").write_bytes(image)
            found |= _needs(folder / "library.so")
    # What a library needs includes all that those need in turn, so it is the longer list.
    return dict(sorted(found.items(), key=lambda item: len(_needs(item[1]))))


def _needs(library: Path) -> dict[str, Path]:
    if not shutil.which("ldd"):
        return {}
    listing = subprocess.run(["ldd", library], capture_output=True, text=True).stdout
    pairs = re.findall(r"(?m)^\s*([^\s/]+) => (/.*) \(0x", listing)
    return {name: Path(file) for name, file in pairs if not _EVERYWHERE.fullmatch(name)}
