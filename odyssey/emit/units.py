"""Program units as text."""

from collections.abc import Iterator, Sequence

from odyssey.emit import columns
from odyssey.emit.columns import Line
from odyssey.emit.declarations import declarations
from odyssey.emit.expressions import Expressions
from odyssey.emit.mismatches import mismatched_calls
from odyssey.emit.names import Names
from odyssey.emit.statements import Statements
from odyssey.emit.unions import with_unions_alike
from odyssey.ir import TYPELESS, BlockData, Call, Expr, GlobalName, Maker, Routine, Symbol
from odyssey.ir.traverse import calls


def emit_units(units: Sequence[Routine | BlockData], banner: str = "") -> str:
    mismatched = mismatched_calls([unit for unit in units if isinstance(unit, Routine)])
    parts = [[line for text in banner.splitlines() for line in columns.comment(f" {text}")]]
    for unit in with_unions_alike(units):
        lines = _routine(unit, mismatched) if isinstance(unit, Routine) else _block_data(unit)
        parts.append(list(lines))
    return "\n".join("".join(f"{line}\n" for line in part) for part in parts if part)


def fortran(expr: Expr) -> str:
    """An expression alone, for a message."""
    names = Names()
    text = Expressions(names)(expr, tight=True)
    return text.translate(names.spellings("", None, set()))


def _routine(routine: Routine, mismatched: set[Call]) -> Iterator[str]:
    names = Names()
    show = Expressions(names)
    header = _header(routine, names)
    disguises = _disguises(routine, mismatched)
    body = Statements(routine, show, disguises)
    specification = declarations(routine, show, list(dict.fromkeys(disguises.values())))

    is_named_result = not (routine.alternates or routine.recursive)
    result = routine.result if is_named_result else None
    commons = {common.name for common in routine.commons}
    table = names.spellings(str(routine.name), result, commons)
    lines = [Line(0, header), *body.heading]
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


def _header(routine: Routine, names: Names) -> str:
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


def _disguises(routine: Routine, mismatched: set[Call]) -> dict[Call, Symbol]:
    """The procedure pointer through which each mismatched call goes."""
    pointers: dict[GlobalName, Symbol] = {}
    disguises = {}
    for call in calls(routine.body) if mismatched else ():
        if call in mismatched:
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
