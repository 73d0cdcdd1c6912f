"""Program units as text."""

from collections.abc import Sequence
from dataclasses import replace

from odyssey.emit.declarations import declarations
from odyssey.emit.expressions import ExpressionPrinter, applied
from odyssey.emit.fixed_form import Comment, LogicalLine, has_overlong_statement, laid_out
from odyssey.emit.headers import header
from odyssey.emit.local_names import LocalNames
from odyssey.emit.long_assignments import with_short_assignments
from odyssey.emit.openmp import threadprivate
from odyssey.emit.statements import BodyPrinter
from odyssey.emit.tokens import Text
from odyssey.emit.whole_file import Surroundings, surroundings
from odyssey.ir import TYPELESS, BlockData, Call, GlobalName, Maker, Ref, Routine, Symbol
from odyssey.ir.traverse import calls
from odyssey.runtime import MODULES


def emit_units(units: Sequence[Routine | BlockData], banner_text: str = "") -> str:
    """One file: the banner and the units, with an empty line between each two."""
    texts = map(emit_unit, units, surroundings([header(unit) for unit in units]))
    return "\n".join(filter(None, [banner(banner_text), *texts]))


def banner(text: str) -> str:
    return laid_out(Comment(f" {line}") for line in text.splitlines())


def emit_unit(unit: Routine | BlockData, around: Surroundings) -> str:
    """The unit must be linked, with its calls and blocks in the order that its header had."""
    firsts = [unit.commons[ordinal].members[0] for ordinal in around.unions]
    overlays = [(Ref(first), Ref(replace(first, name="OVERLAY", shape=()))) for first in firsts]
    unit = replace(unit, equivalences=(*unit.equivalences, *overlays))
    if isinstance(unit, BlockData):
        return _block_data(unit)
    if has_overlong_statement(text := _routine(unit, around.mismatches)):
        return _routine(with_short_assignments(unit), around.mismatches)
    return text


def _routine(routine: Routine, mismatches: tuple[int, ...]) -> str:
    names = LocalNames()
    show = ExpressionPrinter(names)
    opening = _opening(routine, names)
    indirect = _procedure_pointers(routine, mismatches)
    body = BodyPrinter(routine, show, indirect)
    specification = declarations(routine, show, list(dict.fromkeys(indirect.values())))

    is_named_result = not (routine.alternates or routine.recursive)
    result = routine.result if is_named_result else None
    commons = {common.name for common in routine.commons}
    names.spell(str(routine.name), result, commons)
    lines: list[LogicalLine | Comment] = [LogicalLine(0, opening), *body.heading]
    lines += _uses(names)
    # Only a module can give another name to an intrinsic whose own the user has taken.
    if hidden := {n: own for n, own in names.renames(names.intrinsics).items() if own != n}:
        module = f"INTRINSICS_{str(routine.name)[-52:]}"
        texts = f"MODULE {module}", f"INTRINSIC {', '.join(hidden)}", "END MODULE"
        lines = [*(LogicalLine(0, text) for text in texts), *lines, _use(module, hidden)]
    lines += (*(LogicalLine(0, text) for text in specification), *threadprivate(routine, names))
    return laid_out([*lines, *body.lines, LogicalLine(0, "END")])


def _uses(names: LocalNames) -> list[LogicalLine]:
    modules = names.uses() | {"MPI": names.renames(names.of_mpi)}
    modules |= {MODULES[module]: names.renames(table) for module, table in names.imports.items()}
    return [_use(module, renames) for module, renames in modules.items() if renames]


def in_module(name: str, routines: Sequence[str]) -> str:
    opening = laid_out([LogicalLine(0, f"MODULE {name}"), LogicalLine(0, "CONTAINS")])
    return opening + "\n".join(routines) + laid_out([LogicalLine(0, "END MODULE")])


def interface_module(name: str, heading: Routine) -> str:
    opening, closing = (f"MODULE {name}", "INTERFACE"), ("END INTERFACE", "END MODULE")
    before, after = (laid_out(LogicalLine(0, t) for t in texts) for texts in (opening, closing))
    return before + emit_units([heading]) + after


def _use(module: str, renames: dict[str, str]) -> LogicalLine:
    only = [name if own == name else f"{own} => {name}" for name, own in renames.items()]
    return LogicalLine(0, f"USE {module}, ONLY: {', '.join(only)}")


def _opening(routine: Routine, names: LocalNames) -> Text:
    if routine.is_main:
        return f"PROGRAM {routine.name}"
    dummies: list[Text] = [names(dummy) for dummy in routine.dummies]
    for index in routine.alternates:
        dummies.insert(index, "*")
    prefix, name = "RECURSIVE " * routine.recursive, str(routine.name)
    if routine.result is None or routine.alternates:
        return prefix, "SUBROUTINE ", applied(name, dummies) if dummies else name
    result = " RESULT(", names(routine.result), ")"
    return prefix, "FUNCTION ", applied(name, dummies), result if routine.recursive else ""


def _procedure_pointers(routine: Routine, mismatches: tuple[int, ...]) -> dict[Call, Symbol]:
    """The procedure pointer through which each mismatched call goes."""
    pointers: dict[GlobalName, Symbol] = {}
    indirect = {}
    made = list(calls(routine.body)) if mismatches else []
    for call in (made[ordinal] for ordinal in mismatches):
        type = call.callee.type if call.result and not call.alternates else TYPELESS
        pointer = Symbol(f"{call.callee_name}_ANY", type, origin=Maker.ODYSSEY)
        indirect[call] = pointers.setdefault(call.callee_name, pointer)
    return indirect


def _block_data(unit: BlockData) -> str:
    names = LocalNames()
    texts = declarations(unit, ExpressionPrinter(names), [])
    lines = [*(LogicalLine(0, text) for text in texts), *threadprivate(unit, names)]
    names.spell(str(unit.name), None, {common.name for common in unit.commons})
    opening = LogicalLine(0, f"BLOCK DATA {unit.name}")
    return laid_out([opening, *_uses(names), *lines, LogicalLine(0, "END")])


def tapenade_directions(name: str) -> str:
    """A function that gives the number of directions for which a Tapenade driver has room."""
    texts = f"INTEGER FUNCTION {name}()", "INCLUDE 'DIFFSIZES.inc'", f"{name} = NBDIRSMAX", "END"
    return laid_out(LogicalLine(0, text) for text in texts)
