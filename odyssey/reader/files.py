"""A source file's physical lines, with its INCLUDE files in place."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from odyssey.diagnostics import Position, SourceError
from odyssey.reader.fixed_form import Card, expand_tab
from odyssey.reader.options import Options

_INCLUDE = re.compile(
    r"""(?:     0)?[ \t]*I *N *C *L *U *D *E[ \t]*(['"])(.+?)\1[ \t]*(!.*)?""", re.I
)


def load(path: Path) -> str:
    return path.read_bytes().removeprefix(codecs.BOM_UTF8).replace(b"\r", b"").decode("latin-1")


def cards(path: Path, options: Options, source: Path | None = None) -> Iterator[Card]:
    for number, text in enumerate(load(path).split("\n"), 1):
        if include := _INCLUDE.fullmatch(expand_tab(text)[: options.line_length or None]):
            folders = ((source or path).parent, *options.include_dirs, path.parent)
            found = [folder / include[2] for folder in folders if (folder / include[2]).is_file()]
            if not found:
                message = f"Cannot find {include[2]}."
                raise SourceError("missing-include", message, Position(str(path), number))
            yield from cards(found[0], options, source or path)
        else:
            yield Card(text, str(path), number)
