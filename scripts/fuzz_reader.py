"""Fuzz the way from bytes to program units. Needs atheris.

    python scripts/fuzz_reader.py -max_total_time=120 NEW_FOLDER tests/reader_cases

Any exception but a SourceError is a finding. So is a statement that changes when it is read again.
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["odyssey"]):
    from odyssey.diagnostics import SourceError
    from odyssey.frontend import Options
    from odyssey.frontend.source.lines import scan
    from odyssey.frontend.source.tree import FileReader


def read(data: bytes, folder: Path) -> None:
    path = folder / ("a.F" if b"#" in data else "a.f")
    path.write_bytes(data)
    try:
        units = FileReader(Options()).units(path)
    except SourceError as error:
        assert error.diagnostic.position
        return
    for line in (line for unit in units for line in unit.lines):
        again = scan(line.text, line.label is not None)
        assert again.statements == (line.text,), (line, again)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        atheris.Setup(sys.argv, lambda data: read(data, Path(scratch)))
        atheris.Fuzz()
