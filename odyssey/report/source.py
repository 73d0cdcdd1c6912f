"""The user's source text, for showing."""

from functools import lru_cache
from pathlib import Path

# Control characters other than the tab could steer a terminal, and the surrogates that stand for
# undecodable bytes in a file name cannot be encoded.
_UNPRINTABLE = (*range(9), *range(10, 32), *range(127, 160), *range(0xDC80, 0xDD00))
_REPLACEMENTS = dict.fromkeys(_UNPRINTABLE, "\ufffd")


def printable(text: str) -> str:
    return text.translate(_REPLACEMENTS)


def source_lines(file: str, first: int, last: int) -> list[str]:
    """Those lines, or none if the file cannot be read; a diagnostic is then shown without them."""
    try:
        data = Path(file).read_bytes() if Path(file).is_file() else b""  # a pipe would block
    except OSError:
        return []
    lines = _lines(data)[max(first - 1, 0) : last]
    return [printable(line.decode("utf-8-sig", errors="replace")) for line in lines]


@lru_cache(maxsize=32)  # by content, as a file may be edited while Python runs
def _lines(data: bytes) -> list[bytes]:
    return [] if b"\0" in data else data.splitlines()


def source_line(file: str, number: int) -> str:
    return "".join(source_lines(file, number, number)).rstrip()
