"""Amounts of memory or disk, as users write them."""

import re

_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?)([KMGT]?)(?:I?B)?", re.ASCII)


def byte_count(size: str | int) -> int | None:
    """Of a size such as 32M or 1.5G. None if it is not one."""
    match = _SIZE.fullmatch(str(size).strip().upper())
    return int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " ")) if match else None
