"""Program units as text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from odyssey.emit import columns
from odyssey.emit.columns import Line
from odyssey.emit.declarations import declarations
from odyssey.emit.expressions import Expressions
from odyssey.emit.headers import header
from odyssey.emit.names import Names
from odyssey.emit.statements import Statements
from odyssey.emit.whole_file import Surroundings, surroundings
from odyssey.ir import TYPELESS, BlockData, Call, Expr, GlobalName, Maker, Ref, Routine, Symbol
from odyssey.ir.traverse import calls


def emit_units(units: Sequence[Routine | BlockData], banner_text: str = "") -> str:
    """One file: the banner and the units, with an empty line between each two."""
    texts = map(emit_unit, units, surroundings([header(unit) for unit in units]))
    return "\n".join(filter(None, [banner(banner_text), *texts]))


def banner(text: str) -> str:
    return "".join(
        f"{line}\n" for part in text.splitlines() for line in columns.comment(f" {part}")
    )


def emit_unit(unit: Routine | BlockData, around: Surroundings) -> str:
    """The unit must be linked, with its calls and blocks in the order that its header had."""
    firsts = [unit.commons[ordinal].members[0] for ordinal in around.unions]
    idle = [(Ref(first), Ref(replace(first, name="OVERLAY", shape=()))) for first in firsts]
    unit = replace(unit, equivalences=(*unit.equivalences, *idle))
    lines = _routine(unit, around.mismatches) if isinstance(unit, Routine) else _block_data(unit)
    return "".join(f"{line}\n" for line in lines)


def fortran(expr: Expr) -> str:
    """An expression alone, for a message."""
    names = Names()
    text = Expressions(names)(expr, tight=True)
    return text.translate(names.spellings("", None, set()))


def _routine(routine: Routine, mismatches: tuple[int, ...]) -> Iterator[str]:
    names = Names()
    show = Expressions(names)
    opening = _opening(routine, names)
    disguises = _disguises(routine, mismatches)
    body = Statements(routine, show, disguises)
    specification = declarations(routine, show, list(dict.fromkeys(disguises.values())))

    is_named_result = not (routine.alternates or routine.recursive)
    result = routine.result if is_named_result else None
    commons = {common.name for common in routine.commons}
    table = names.spellings(str(routine.name), result, commons)
    lines = [Line(0, opening), *body.heading]
    if names.imports:
        lines.append(_use("ODYSSEY_RUNTIME", names.renames(names.imports, table)))
    # Only a module can give another name to an intrinsic whose own the user has taken.
    if hidden := {n: own for n, own in names.renames(names.intrinsics, table).items() if own != n}:
        module = f"INTRINSICS_{str(routine.name)[-52:]}"
        texts = f"MODULE {module}", f"INTRINSIC {', '.join(hidden)}", "END MODULE"
        lines = [*(Line(0, text) for text in texts), *lines, _use(module, hidden)]
    lines += (Line(0, text) for text in specification)
    return _laid_out([*lines, *body.lines, Line(0, "END")], table | body.label_spellings())


def _use(module: str, renames: dict[str, str]) -> Line:
    only = [name if own == name else f"{own} => {name}" for name, own in renames.items()]
    return Line(0, f"USE {module}, ONLY: {', '.join(only)}")


def _opening(routine: Routine, names: Names) -> str:
    if routine.is_main:
        return f"PROGRAM {routine.name}"
    dummies = [names(dummy) for dummy in routine.dummies]
    for index in routine.alternates:
        dummies.insert(index, "*")
    prefix, signature = "RECURSIVE " * routine.recursive, f"{routine.name}({', '.join(dummies)})"
    if routine.result is None or routine.alternates:
        return f"{prefix}SUBROUTINE {signature.removesuffix('()')}"
    result = names(routine.result)
    return f"{prefix}FUNCTION {signature}" + (f" RESULT({result})" if routine.recursive else "")


def _disguises(routine: Routine, mismatches: tuple[int, ...]) -> dict[Call, Symbol]:
    """The procedure pointer through which each mismatched call goes."""
    pointers: dict[GlobalName, Symbol] = {}
    disguises = {}
    made = list(calls(routine.body)) if mismatches else []
    for call in (made[ordinal] for ordinal in mismatches):
        type = call.callee.type if call.result and not call.alternates else TYPELESS
        pointer = Symbol(f"{call.callee_name}_ANY", type, origin=Maker.ODYSSEY)
        disguises[call] = pointers.setdefault(call.callee_name, pointer)
    return disguises


def _block_data(unit: BlockData) -> Iterator[str]:
    names = Names()
    texts = [f"BLOCK DATA {unit.name}", *declarations(unit, Expressions(names), []), "END"]
    table = names.spellings(str(unit.name), None, {common.name for common in unit.commons})
    return _laid_out([Line(0, text) for text in texts], table)


def _laid_out(lines: list[Line], spellings: dict[int, str]) -> Iterator[str]:
    for depth, text, margin in lines:
        if margin == "C":
            yield from columns.comment(text)
        else:
            yield from columns.statement(
                depth, text.translate(spellings), margin.translate(spellings)
            )
