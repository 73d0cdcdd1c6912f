"""A unit that compiles only if types have the kinds that the sources were read with.

It holds no code and no data. Compilers show the line that they refuse, so that names the flag.
"""

from collections.abc import Iterable, Iterator

from odyssey.emit.fixed_form import Comment, LogicalLine, laid_out
from odyssey.ir import Base, Type
from odyssey.ir.types import real_of

# For a type as it is spelt: a constant of it, and a remark that must fit on its line.
_SAMPLES = {
    "INTEGER": ("0", "-fdefault-integer-8 differs from --fflags"),
    "LOGICAL": ("0", "-fdefault-integer-8 differs from --fflags"),
    "INTEGER*4": ("0_4", "-finteger-4-integer-8 differs from --fflags"),
    "REAL": ("0.0", "-fdefault-real-8 or -freal-4-real-N differs"),
    "DOUBLE PRECISION": ("0D0", "-fdefault-real-8, -fdefault-double-8, -freal-8-*?"),
    "REAL*4": ("0.0_4", "-freal-4-real-N differs from --fflags"),
    "REAL*8": ("0.0_8", "-freal-8-real-N differs from --fflags"),
}


def kind_guard(head: str, types: Iterable[Type], may_be_quadruple: bool) -> str:
    """With `may_be_quadruple`, it accepts the flags that make all reals of a kind quadruple."""
    parts = (real_of(type) if type.base is Base.COMPLEX else type for type in types)
    checked = {_SAMPLES[part.spelling]: part for part in parts if part.spelling in _SAMPLES}
    lines: list[LogicalLine | Comment] = [
        Comment(" An error here: the compiler's flags are not those given in --fflags."),
        LogicalLine(0, f"BLOCK DATA ODYSSEY_KINDS_{head[-49:]}"),
    ]
    for number, ((sample, remark), type) in enumerate(sorted(checked.items()), 1):
        test = " .OR. ".join(_tests(sample, type, may_be_quadruple))
        lines += [
            LogicalLine(0, f"INTEGER, PARAMETER :: K{number} = MERGE(1, -1, {test})"),
            LogicalLine(0, f"INTEGER(K{number}) I{number} ! {remark}"),
        ]
    return laid_out([*lines, LogicalLine(0, "END")])


def _tests(sample: str, type: Type, may_be_quadruple: bool) -> Iterator[str]:
    yield f"KIND({sample}) .EQ. {type.kind}"
    if may_be_quadruple and type.base is Base.REAL and type.kind <= 8:
        yield f"MIN(KIND({sample}), KIND(0.0_{type.kind})) .EQ. 16"
