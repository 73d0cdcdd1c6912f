"""The user's source text, for showing."""

from functools import lru_cache
from pathlib import Path

# Control characters other than the tab could steer a terminal, and the surrogates that stand for
# undecodable bytes in a file name cannot be encoded.
_UNPRINTABLE = (*range(9), *range(10, 32), *range(127, 160), *range(0xDC80, 0xDD00))
_REPLACEMENTS = dict.fromkeys(_UNPRINTABLE, "\ufffd")


def printable(text: str) -> str:
    return text.translate(_REPLACEMENTS)


def source_lines(file: str) -> tuple[str, ...]:
    """The file's lines, or none if it cannot be read; a diagnostic is then shown without them."""
    try:
        data = Path(file).read_bytes() if Path(file).is_file() else b""  # a pipe would block
    except OSError:
        return ()
    return _lines(data)


@lru_cache(maxsize=32)  # by content, as a file may be edited while Python runs
def _lines(data: bytes) -> tuple[str, ...]:
    lines = [] if b"\0" in data else data.splitlines()
    return tuple(printable(line.decode("utf-8-sig", errors="replace")) for line in lines)


def source_line(file: str, number: int) -> str:
    lines = source_lines(file)
    return lines[number - 1].rstrip() if 0 < number <= len(lines) else ""
