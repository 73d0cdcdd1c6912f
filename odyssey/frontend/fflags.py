"""What a compiler's flags say about the sources, in gfortran's and Intel's spellings."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from odyssey.diagnostics import UsageError
from odyssey.frontend.intel_flags import in_gnu_spelling
from odyssey.frontend.options import Dialect, Options

OPENMP_MACRO = "_OPENMP"

_ZEROS = {"first_real": 0, "first_integer": 0, "first_logical": False}
# Each flag with the settings that it makes: fields of `Options` or `Dialect`, and a few that
# only count together.
_SWITCHES: dict[str, dict[str, Any]] = {
    "-fdefault-integer-8": {"integer": 8},
    "-fno-default-integer-8": {"integer": 4},
    "-finteger-4-integer-8": {"integer": 8, "integer4": 8},
    **{f"-fdefault-real-{k}": {f"default{k}": True} for k in (8, 10, 16)},
    **{f"-fno-default-real-{k}": {f"default{k}": False} for k in (8, 10, 16)},
    "-fdefault-double-8": {"keeps_double": True},
    "-fno-default-double-8": {"keeps_double": False},
    "-double-size=128": {"double": 16},  # gfortran has no such flag, nor the next
    "-align=commons": {"common_alignment": 4},
    **{f"-freal-4-real-{k}": {"real4": k} for k in (8, 10, 16)},
    **{f"-freal-8-real-{k}": {"real8": k} for k in (4, 10, 16)},
    "-falign-commons": {"common_alignment": 16},
    "-fno-align-commons": {"common_alignment": 1},
    "-fautomatic": {"static_locals": False},
    "-fno-automatic": {"static_locals": True},
    "-fmax-stack-var-size=0": {"static_locals": True},
    "-finit-local-zero": _ZEROS,
    "-fno-init-local-zero": dict.fromkeys(_ZEROS),
    "-finit-real=zero": {"first_real": 0},
    "-finit-logical=true": {"first_logical": True},
    "-finit-logical=false": {"first_logical": False},
    "-fbackslash": {"backslash": True},
    "-fno-backslash": {"backslash": False},
    "-ffixed-line-length-none": {"line_length": 0},
    "-fpad-source": {"pads_lines": True},
    "-fno-pad-source": {"pads_lines": False},
    "-fd-lines-as-code": {"d_lines": True},
    "-fd-lines-as-comments": {"d_lines": False},
    "-fopenmp": {"openmp": True},
    "-fno-openmp": {"openmp": False},
    "-cpp": {"cpp": True},
    "-nocpp": {"cpp": False},
    "-xf77-cpp-input": {"cpp": True},
    "-xf95-cpp-input": {"cpp": True},
    "-xf77": {"cpp": False},
    "-xf95": {"cpp": False},
    **{f"-frecord-marker={size}": {"record_marker": size} for size in (4, 8)},
    **{
        f"-fconvert={order}": {"byte_order": order}
        for order in ("native", "swap", "big-endian", "little-endian")
    },
}
_NUMBERED = re.compile(r"(-ffixed-line-length)[-=](\d{1,9})|(-finit-integer)=([-+]?\d{1,18})")
_TAKE_A_WORD = ("-I", "-D", "-U", "-x", "-o", "-J")
_REFUSED = {
    "-ffree-form": "only fixed form is read",
    "-fonetrip": "a DO loop is taken to run no times if its range is empty",
    "-integer-size=16": "the default INTEGER must have 4 or 8 bytes",
    "-fconvert=": "the byte order is native, swap, big-endian or little-endian",
    "-ffixed-line-length": "the length is a number, or none",
    "@": "give the flags themselves, and not a file of them",
}


def split_flags(texts: Iterable[str], source: str = "--fflags") -> list[str]:
    """Into words, as a shell would."""
    try:
        return [word for text in texts for word in shlex.split(text)]
    except ValueError as error:
        raise UsageError(f"{source} cannot be split into words: {error}.") from None


def shorthands(
    include_dirs: Iterable[Path], defines: Iterable[str], line_length: int, real8: bool
) -> list[str]:
    """The flags that Odyssey's own options stand for."""
    if line_length < 0 or 0 < line_length < 7:
        raise UsageError(f"--line-length {line_length}: code starts in column 7.")
    return [
        *(word for folder in include_dirs for word in ("-I", str(folder))),
        *(word for define in defines for word in ("-D", define)),
        *[f"-ffixed-line-length-{line_length}"] * (line_length != Options.line_length),
        *["-fdefault-real-8"] * real8,
    ]


def options_from(flags: Sequence[str], exclude: Sequence[str] = ()) -> Options:
    """Of two flags that disagree, the later counts."""
    settings: dict[str, Any] = {}
    folders: list[Path] = []
    macros: dict[str, str | None] = {}  # None for one that is undefined
    others: list[str] = []
    for flag in _joined(in_gnu_spelling(flags)):
        if (made := _settings(flag)) is not None:
            settings |= made
        elif flag.startswith("-I"):
            folders.append(Path(flag[2:]))
        elif flag.startswith(("-D", "-U")):
            macros[re.split("[=(]", flag[2:])[0]] = flag[2:] if flag[1] == "D" else None
        else:
            others.append(flag)
    if settings.get("openmp"):
        macros.setdefault(OPENMP_MACRO, f"{OPENMP_MACRO}=201511")
        others.append("-fopenmp")
        settings["threads"] = True
    if "-fopenmp-simd" in others:  # gfortran then compiles conditional lines
        settings["openmp"] = True
    if "-fdec" in others:
        settings.setdefault("d_lines", False)
    return replace(
        Options(**{key: value for key, value in settings.items() if hasattr(Options, key)}),
        dialect=_dialect(settings),
        include_dirs=tuple(folders),
        defines=tuple(text for text in macros.values() if text is not None),
        undefines=tuple(name for name, text in macros.items() if text is None),
        exclude=tuple(exclude),
        other_flags=tuple(others),
    )


def _joined(flags: Iterable[str]) -> Iterator[str]:
    """`-I DIR` as `-IDIR`, and `-Wp,-DA` as `-DA`."""
    words = iter(flags)
    for word in words:
        if word.startswith("-Wp,"):
            yield from _joined(word.split(",")[1:])
        elif word not in _TAKE_A_WORD:
            yield word
        elif value := next(words, ""):
            yield word + value
        else:
            raise UsageError(f"The flag {word} needs a value.")


def _settings(flag: str) -> dict[str, Any] | None:
    if flag in _SWITCHES:
        return _SWITCHES[flag]
    if numbered := _NUMBERED.fullmatch(flag):
        if numbered[3]:
            return {"first_integer": int(numbered[4])}
        if 0 < int(numbered[2]) < 7:
            raise UsageError(f"{flag}: code starts in column 7.")
        return {"line_length": int(numbered[2])}
    for start, why in _REFUSED.items():
        if flag.startswith(start):
            raise UsageError(f"The flag {flag} cannot be honoured: {why}.")
    return None


def _dialect(settings: dict[str, Any]) -> Dialect:
    given = {key: value for key, value in settings.items() if key in Dialect._fields}
    dialect = Dialect(**given)
    default = next((kind for kind in (8, 10, 16) if settings.get(f"default{kind}")), None)
    double = 8 if settings.get("keeps_double") else 16 if default else dialect.real8
    double = settings.get("double", double)
    dialect = dialect._replace(real=default or dialect.real4, double=double)
    # Generated code names kinds by number, so each number must mean what it says.
    for kind, becomes in (4, dialect.real4), (8, dialect.real8):
        if kind != becomes and kind in (dialect.real, double, dialect.real4, dialect.real8):
            raise UsageError(
                f"The flag -freal-{kind}-real-{becomes} cannot be honoured beside one that gives "
                f"another type {kind} bytes. To double both precisions, use -fdefault-real-8."
            )
    return dialect
