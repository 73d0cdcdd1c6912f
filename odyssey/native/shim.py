"""The shim: the one Fortran routine that Python calls.

It takes a number and a table of addresses. Number 0 fills the table with the kind of each variable
and the address of each in COMMON, which are for the compiler to say as flags can change them. Any
other calls a routine on the table's addresses, and on the lengths of the strings among them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from odyssey.ir import Base, Symbol
from odyssey.ir.constants import element_count
from odyssey.native.interface import Interface


@dataclass(frozen=True)
class Entry:
    routine: str
    arguments: tuple[Symbol, ...] = ()  # a derivative is listed as its variable
    is_function: bool = False


def described(interface: Interface) -> list[Symbol]:
    """The variables that number 0 reports on, in order."""
    return [*interface.arguments, *(m for common in interface.commons for m in common.members)]


def shim_source(interface: Interface, entries: Sequence[Entry]) -> str:
    parts = [_description(interface), *map(_call, entries)]
    lines = [
        "subroutine odyssey_shim(action, at) bind(c)",
        "integer(4) :: action",
        "integer(8) :: at(*)",
        *(f"if (action == {n}) call odyssey_action{n}(at)" for n in range(len(parts))),
        "end",
    ]
    for number, part in enumerate(parts):
        lines += [f"subroutine odyssey_action{number}(odyssey_at)", *part, "end"]
    return "\n".join([*lines, *_commons(interface), ""])


def _type(symbol: Symbol, length: object = 1) -> str:
    if symbol.type.base is Base.CHARACTER:
        return f"character(len={symbol.type.length or length})"
    return symbol.type.spelling


def _description(interface: Interface) -> Iterator[str]:
    yield "integer(8) :: odyssey_at(2, *)"
    numbered = list(enumerate(interface.arguments, 1))
    yield from (f"{_type(symbol)} :: v{number}" for number, symbol in numbered)
    yield from (f"odyssey_at(1, {number}) = kind(v{number})" for number, _ in numbered)
    first = len(numbered) + 1
    for number, common in enumerate(interface.commons):
        yield f"call odyssey_common{number}(odyssey_at(1, {first}))"
        first += len(common.members)


def _commons(interface: Interface) -> Iterator[str]:
    for number, common in enumerate(interface.commons):
        yield from (f"subroutine odyssey_common{number}(at)", "integer(8) :: at(2, *)")
        for n, member in enumerate(common.members, 1):
            yield f"{_type(member)} :: v{n}({element_count(member)}_8)"
            yield f"common /{common.name}/ v{n}"
        for n in range(1, len(common.members) + 1):
            yield f"at(:, {n}) = [int(kind(v{n}), 8), loc(v{n})]"
        yield "end"


def _call(entry: Entry) -> Iterator[str]:
    count = len(entry.arguments)
    strings = [s for s in entry.arguments if s.type.base is Base.CHARACTER]
    places = list(range(1, count + len(strings) + 1))
    yield "use, intrinsic :: iso_c_binding, only: odyssey_point => c_f_pointer, &"
    yield "  odyssey_null => c_null_ptr"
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
