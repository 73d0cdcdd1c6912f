"""A head that Python cannot call by addresses gets an adapter: a plain routine that calls it.

The adapter has a dummy for each array and scalar in the head's arguments, and for their extents.
It is read with the sources, so it is compiled, derived and checked like any other head.
"""

import atexit
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from odyssey import frontend
from odyssey.diagnostics import UsageError
from odyssey.emit.free_form import as_free_form
from odyssey.emit.units import emit_units, interface_module
from odyssey.ir import (
    INTEGER,
    LOGICAL,
    TYPELESS,
    Assign,
    Call,
    Expr,
    If,
    Op,
    Range,
    Ref,
    Role,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.boundary import Boundary, Leaf
from odyssey.ir.build import ONE, compare, extent, number, string
from odyssey.ir.expressions import Outer, Used
from odyssey.ir.statements import Stop
from odyssey.ir.traverse import symbols
from odyssey.native.products import scratch_folder

_folders = ExitStack()
atexit.register(_folders.close)


def read_callable(
    paths: Sequence[Path], options: frontend.Options, head: str, named: Sequence[str], setup: str
) -> frontend.Sources:
    """In these, the head's name means its adapter. `named` are the --wrt and --of variables."""
    setups = [setup] * bool(setup)
    sources = frontend.read(paths, options, [head, *setups])
    core = frontend.head_in(sources.program, head)
    if not core or not (boundary := core.boundary):
        return sources
    wanted = {"".join(name.split()).upper().rpartition(":")[2] for name in named}
    shared = [
        leaf
        for leaf in boundary.leaves
        if leaf.module and leaf.type and not leaf.symbol and _is_among(leaf, wanted)
    ]
    has_records = any(type(d.origin) is Outer and d.origin.record for d in boundary.dummies)
    if not (boundary.needs_interface or has_records or shared):
        return sources
    adapter = _Adapter(core, boundary, shared)
    file = _folders.enter_context(scratch_folder()) / f"{adapter.name.lower()}_adapter.f90"
    file.write_text(as_free_form(adapter.text()), encoding="latin-1")
    sources = frontend.read([*paths, file], options, [adapter.name, *setups])
    flat = sources.program[adapter.name]
    assert flat.boundary
    aliases = dict(zip(adapter.dummies.values(), flat.dummies, strict=True))
    flat = replace(flat, boundary=replace(flat.boundary, names=(head.upper(),), aliases=aliases))
    return replace(sources, program=sources.program | {flat.name: flat})


def _is_among(leaf: Leaf, names: set[str]) -> bool:
    return any(f"{leaf.name}%".startswith(f"{name}%") for name in names)


class _Adapter:
    def __init__(self, core: Routine, boundary: Boundary, shared: list[Leaf]) -> None:
        self.core, self.boundary, self.at = core, boundary, core.position.uncommented
        # An external routine may have the name of one in a module.
        self.name = core.source_name if boundary.module else f"{core.source_name[:58]}_FLAT"
        self.dummies: dict[Symbol, str] = {}  # each with the name that Python knows it by
        self.before: list[Statement] = []
        self.after: list[Statement] = []
        self.actuals = [self._actual(dummy) for dummy in boundary.dummies]
        for leaf in shared:
            self._copy(leaf, leaf.designator)

    def _actual(self, dummy: Symbol) -> Ref:
        leaves = [leaf for leaf in self.boundary.leaves if leaf.designator.symbol is dummy]
        origin = dummy.origin if type(dummy.origin) is Outer else Outer()
        if not leaves and not origin.record:  # a procedure, or a plain result
            self.dummies[dummy] = self.core.source_name if dummy is self.core.result else dummy.name
            return Ref(dummy)
        if not origin.record and leaves[0].symbol:
            return Ref(self._dummy(leaves[0]))
        attributes = ("ALLOCATABLE",) * ("ALLOCATABLE" in origin.attributes)
        own = replace(dummy, origin=replace(origin, attributes=attributes, is_class=False))
        for leaf in leaves:
            self._copy(leaf, replace(leaf.designator, symbol=own))
        return Ref(own)

    def _dummy(self, leaf: Leaf) -> Symbol:
        """As the core declares it if that can be, and else with dummies for its extents."""
        assert leaf.type
        made, known = leaf.symbol, set(self.core.dummies)
        needs = [s for part in (made.extents if made else ()) for s in symbols(part) if not s.value]
        if not made or not known.issuperset(needs):
            counts = (Symbol(f"{leaf.name}%SIZE{k + 1}", INTEGER) for k in range(leaf.rank))
            made = Symbol(leaf.name, leaf.type, tuple(Range(ONE, Ref(n)) for n in counts))
            needs = [symbol for bounds in made.shape for symbol in symbols(bounds)]
        is_result = leaf.designator.symbol is self._result
        self.dummies |= {symbol: symbol.name for symbol in needs}
        _, mark, rest = leaf.name.partition("%")
        self.dummies[made] = self.core.source_name + mark + rest if is_result else leaf.name
        return made

    @property
    def _result(self) -> Symbol | None:
        return self.boundary.dummies[-1] if self.boundary.is_function else None

    def _copy(self, leaf: Leaf, own: Ref) -> None:
        """A component that cannot be passed keeps its default, unless the head needs it."""
        if leaf.type is None:
            if any(f"{dummy.name}%".startswith(f"{leaf.name}%") for dummy in self.core.dummies):
                raise UsageError(
                    f"{self.core.source_name} uses {leaf.name}, which cannot be passed from here: "
                    "it is PRIVATE, a pointer, or an array of a derived type. Write a routine that "
                    f"sets it and calls {self.core.source_name}, and make that the head."
                )
            return
        given = Ref(self._dummy(leaf))
        if leaf.designator.symbol is not self._result:
            self.before.append(Assign(own, given, self.at))
        back: tuple[Statement, ...] = (Assign(given, own, self.at),)
        if not leaf.symbol:
            fits: Expr = Op("ALLOCATED", (own,), LOGICAL)
            sizes = [Op("SIZE", (own, number(k + 1)), INTEGER) for k in range(leaf.rank)]
            pairs = zip(sizes, map(extent, given.symbol.shape), strict=True)
            tests = [compare(size, ".EQ.", length) for size, length in pairs]
            message = string(f"{leaf.name} returns with another shape than it was given")
            for test in tests:
                back = (If(test, back, (Stop(message, self.at),), self.at),)
            back = (If(fits, back, (), self.at),)
        self.after += back

    def text(self) -> str:
        boundary, name = self.boundary, self.core.source_name
        module = boundary.module or f"{name[:50]}_INTERFACE"
        callee = Symbol("HEAD", TYPELESS, role=Role.CONSTANT, origin=Used(module, name))
        *args, result = self.actuals if boundary.is_function else (*self.actuals, None)
        body = (*self.before, Call(callee, tuple(filter(None, args)), self.at, result), *self.after)
        text = emit_units([Routine(self.name, tuple(self.dummies), body, self.at)])
        if boundary.module:
            return text
        dummies = boundary.dummies[: len(args)]
        return interface_module(module, Routine(name, dummies, (), self.at, self._result)) + text
