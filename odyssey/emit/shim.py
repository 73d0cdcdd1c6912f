"""The shim: the one Fortran routine that Python calls.

It takes the number of an action, and a table of addresses. Action 0 fills the table with the kind
of each variable and the address of each COMMON member; only the compiler knows these, since flags
can change them. Action n calls the nth entry, on the addresses in the table and then the lengths of
any strings.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

from odyssey.emit.expressions import fortran
from odyssey.immutable import immutable
from odyssey.ir import Base, Common, GlobalName, Ref, Symbol
from odyssey.ir.constants import element_count
from odyssey.ir.expressions import Used
from odyssey.ir.types import BYTE

NO_ACTION = -1  # after a STOP, this puts the format of files back
_BYTE_ORDERS = ("native", "swap", "big-endian", "little-endian")  # in libgfortran's order


class Variables(Protocol):
    """Those that Python can reach."""

    @property
    def arguments(self) -> Sequence[Symbol]: ...

    @property
    def commons(self) -> Sequence[Common]: ...

    @property
    def modules(self) -> Mapping[GlobalName, Ref]: ...


@immutable()
class Entry:
    routine: str
    arguments: tuple[Symbol, ...] = ()  # a derivative is given as the variable that it belongs to
    is_function: bool = False
    module: str = ""  # that holds a routine of no arguments


class FileFormat(NamedTuple):
    """Of unformatted files, as -fconvert and -frecord-marker give it."""

    byte_order: str = "native"
    record_marker: int = 4


def described(variables: Variables) -> list[Symbol]:
    """The variables that action 0 reports on, in order."""
    return [*variables.arguments, *(m for common in variables.commons for m in common.members)]


def shim_source(variables: Variables, entries: Sequence[Entry], files: FileFormat) -> str:
    parts = [_report_of_arguments(variables), *map(_call, entries)]
    lines = [
        "subroutine odyssey_shim(action, at) bind(c)",
        "integer(8) :: action, at(*)",
        *_with_format(
            files, [f"if (action == {n}) call odyssey_action{n}(at)" for n in range(len(parts))]
        ),
        "end",
    ]
    for number, part in enumerate(parts):
        lines += [f"subroutine odyssey_action{number}(odyssey_at)", *part, "end"]
    return "\n".join([*lines, *_reports_of_blocks(variables), ""])


def _with_format(files: FileFormat, calls: list[str]) -> list[str]:
    """A main program would set it. It holds for the whole process, so it is set for each call."""

    def setting(to: FileFormat) -> list[str]:
        order = _BYTE_ORDERS.index(to.byte_order)
        return [f"call convert({order}_8)", f"call record_marker({to.record_marker}_8)"]

    if files == FileFormat():
        return calls
    interfaces = [
        f'subroutine {name}(n) bind(c, name="_gfortran_set_{name}")\ninteger(8), value :: n\nend'
        for name in ("convert", "record_marker")
    ]
    before, after = setting(files), setting(FileFormat())
    return ["interface", *interfaces, "end interface", *before, *calls, *after]


def _type(symbol: Symbol, length: object = 1) -> str:
    if symbol.type.base is Base.CHARACTER:
        return f"character(len={symbol.type.length or length})"
    return symbol.type.spelling


def _report_of_arguments(variables: Variables) -> Iterator[str]:
    yield "integer(8) :: odyssey_at(2, *)"
    numbered = list(enumerate(variables.arguments, 1))
    yield from (f"{_type(symbol)} :: v{number}" for number, symbol in numbered)
    yield from (f"odyssey_at(1, {number}) = kind(v{number})" for number, _ in numbered)
    first = len(numbered) + 1
    for number, common in enumerate(variables.commons):
        yield f"call odyssey_common{number}(odyssey_at(1, {first}))"
        first += len(common.members)


def _reports_of_blocks(variables: Variables) -> Iterator[str]:
    for number, common in enumerate(variables.commons):
        if variable := variables.modules.get(common.name):
            yield from _report_of_module_variable(number, variable, common.members[0])
            continue
        yield from (f"subroutine odyssey_common{number}(at)", "integer(8) :: at(2, *)")
        for n, member in enumerate(common.members, 1):
            yield f"{_type(member)} :: v{n}({element_count(member)}_8)"
            yield f"common /{common.name}/ v{n}"
        yield from [f"!$omp threadprivate(/{common.name}/)"] * common.is_threadprivate
        for n in range(1, len(common.members) + 1):
            yield f"at(:, {n}) = [int(kind(v{n}), 8), loc(v{n})]"
        yield "end"


def _report_of_module_variable(number: int, variable: Ref, member: Symbol) -> Iterator[str]:
    origin = variable.symbol.origin
    assert isinstance(origin, Used)
    designator = fortran(replace(variable, symbol=Symbol("V", variable.symbol.type)))
    kind = 1 if member.type == BYTE else f"kind({designator})"
    yield f"subroutine odyssey_common{number}(at)"
    yield f"use {origin.module}, only: v => {origin.name}"
    yield from ("integer(8) :: at(2)", f"at(1) = {kind}", f"at(2) = loc({designator})", "end")


def _call(entry: Entry) -> Iterator[str]:
    count = len(entry.arguments)
    strings = [s for s in entry.arguments if s.type.base is Base.CHARACTER]
    places = list(range(1, count + len(strings) + 1))
    yield "use, intrinsic :: iso_c_binding, only: odyssey_point => c_f_pointer, &"
    yield "  odyssey_null => c_null_ptr"
    if entry.module:
        yield f"use {entry.module}, only: odyssey_own => {entry.routine}"
        yield from ("integer(8) :: odyssey_at(*)", "call odyssey_own")
        return
    yield "integer(8) :: odyssey_at(*)"
    if entry.is_function:
        result = entry.arguments[-1]
        places.remove(count)
        length = f"odyssey_at({places.pop()})" if result in strings else ""
        yield f"{_type(result, length)}, external :: {entry.routine}"
        yield f"{_type(result, length)}, pointer :: odyssey_result"
        yield f"call odyssey_point(transfer(odyssey_at({count}), odyssey_null), odyssey_result)"
        yield f"odyssey_result = {entry.routine}(&"
    else:
        yield f"external {entry.routine}"
        yield f"call {entry.routine}(&"
    yield ", &\n".join(f"%val(odyssey_at({place}))" for place in places) + ")"
