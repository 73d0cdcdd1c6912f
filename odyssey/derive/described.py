"""The derivatives of described routines: calls of the routines that their rules name."""

from dataclasses import replace
from typing import NoReturn

from odyssey.derive.derivation import Linearized, subroutine
from odyssey.derive.reverse.frames import view
from odyssey.derive.reverse.regions import Region
from odyssey.diagnostics import SourceError
from odyssey.ir import (
    INTEGER,
    TYPELESS,
    Assign,
    Base,
    Body,
    Call,
    Do,
    GlobalName,
    Linear,
    Purpose,
    Range,
    Ref,
    Reserve,
    Retrieve,
    Routine,
    Substring,
    Symbol,
)
from odyssey.ir.build import ONE, TRUE, number, procedure, runtime_call, string, temporary
from odyssey.ir.expressions import primal_of
from odyssey.ir.names import has_purpose, stub_of
from odyssey.ir.traverse import walk
from odyssey.ir.types import character


class Described:
    """One variant of a stub. Raises SourceError if its rule does not cover it."""

    def __init__(self, linearized: Linearized) -> None:
        self.site, self.shadows, self.routine = (
            linearized.site,
            linearized.shadows,
            linearized.routine,
        )
        routine, shadows = self.routine, self.shadows
        assert routine.rule is not None
        self.rule = rule = routine.rule
        self.name, self.is_solver = routine.source_name, has_purpose(routine.name, Purpose.SOLVER)
        linear = [s for s in walk(routine.body) if type(s) is Linear]
        read = {primal_of(term.operand.symbol) for s in linear for term in s.terms}
        assigned = {primal_of(s.target.symbol) for s in linear}
        self.inputs = [s for s in rule.reads if s in read]
        self.outputs = [s for s in rule.writes if s in assigned]
        for output in rule.of if self.is_solver else self.outputs:
            for source in filter(self.inputs.__contains__, rule.depends[output]):
                if self.is_solver and source in rule.writes:
                    continue  # its own scratch: `active_matrices` has found no other origin
                if source not in rule.wrt or output not in rule.of:
                    lack = f"no derivative of {output.name} with respect to {source.name}"
                    unused = f" If its new value is never used, say `depends.{output.name} = []`."
                    self.refuse(lack, advice=unused * (output not in rule.of))
        given = dict.fromkeys((*rule.wrt, *rule.of) if self.inputs else ())
        named = [s for s in routine.formals if s in given]
        # A derivative that the rule takes and the caller has no use for is a local.
        self.derivatives = {
            s: shadows[s] if s in self.inputs + self.outputs else shadows.apart(s)
            for s in dict.fromkeys((*named, *given))
        }
        self.unvaried = [s for s in self.derivatives if s not in self.inputs]
        self.constant = [s for s in self.outputs if not (self.inputs and s in rule.of)]

    def refuse(self, lack: str, code: str = "missing-rule", advice: str = "") -> NoReturn:
        giver = "--linear-solve" if self.is_solver else "description"
        message = f"the {giver} of {self.name} gives {lack}"
        raise SourceError(code, message, self.site, f"It is at {self.routine.position}.{advice}")

    def section(self, symbol: Symbol, of: Symbol | None = None) -> Ref:
        """What is used of the variable, as a part of another of its shape."""
        if symbol not in self.rule.sections:
            lack = f"no size for {symbol.name}, in `interface` or `sections`"
            one = " A last bound of 1 is read as `*`. If it is meant, repeat it in `sections`."
            self.refuse(lack, "unknown-size", one if symbol.shape[-1].upper else "")
        return replace(self.rule.sections[symbol], symbol=of or symbol)

    def copy(self, symbol: Symbol, target: Symbol, source: Symbol) -> Assign:
        into, out_of = self.section(symbol, target), self.section(symbol, source)
        return Assign(into, out_of, self.routine.position)

    def local(self, symbol: Symbol) -> Symbol:
        self.section(symbol)
        if symbol.type.base is Base.CHARACTER and not symbol.type.length:
            self.refuse(f"no length for {symbol.name}", "unknown-size")
        return symbol.as_temporary()

    def zeros(self, symbols: list[Symbol]) -> Body:
        shadows, position = self.shadows, self.routine.position
        targets = (self.section(s, self.derivatives.get(s) or shadows[s]) for s in symbols)
        return tuple(Assign(target, number(0, target.type), position) for target in targets)

    def original(self) -> Call:
        routine = self.routine
        result = Ref(routine.result) if routine.result else None
        callee = procedure(routine.name, result.type if result else TYPELESS)
        return Call(callee, tuple(map(Ref, routine.dummies)), routine.position, result)

    def call(self, name: GlobalName, mode: str, copies: dict[Symbol, Symbol]) -> Call:
        if not name:
            self.refuse(f"no `{mode}`")
        for symbol in self.derivatives:
            self.section(symbol)
        args = (*(copies.get(f, f) for f in self.routine.formals), *self.derivatives.values())
        callee = procedure(stub_of(name) if isinstance(name, str) else name)
        return Call(callee, tuple(map(Ref, args)), self.routine.position)

    def tangent(self, copies: dict[Symbol, Symbol]) -> Body:
        call = self.call(self.rule.tangent, "tangent", copies) if self.inputs else self.original()
        return (*self.zeros(self.unvaried), call, *self.zeros(self.constant))

    def cotangent(self, copies: dict[Symbol, Symbol], is_reread: bool) -> Body:
        rule, at = self.rule, self.routine.position
        call: Body = (self.call(rule.backward or rule.cotangent, "cotangent", copies),)
        if is_reread:
            # A split head reads its tape again, so a rule of ours must not write over it.
            name = string(f"{self.name} (described)")
            opening = runtime_call("ODYSSEY_OPEN_TAPE", (name, TRUE, TRUE), at)
            call = (opening, *call, runtime_call("ODYSSEY_CLOSE_TAPE", (name,), at))
        before = [s for s in self.unvaried if s not in self.outputs] + self.constant
        after = [s for s in self.unvaried if s in self.outputs and s in rule.wrt]
        return (*self.zeros(before), *call, *self.zeros(after))

    def taped(self, symbol: Symbol, target: Symbol, is_reversed: bool) -> tuple[Body, Body]:
        """Keeps a variable, and gets it back in the target."""
        at = self.routine.position
        section = self.section(symbol)
        bounds = tuple(b for b in section.subscripts if type(b) is Range)
        # A scalar takes one slot, and a string one for each character.
        slots = [number(k + 1) for k in range(symbol.type.length or 1)]
        is_string = not bounds and symbol.type.base is Base.CHARACTER
        kept = view(symbol.name, character(1) if is_string else symbol.type, len(bounds) or 1)
        pairs = [(Ref(kept, bounds or (ONE,)), section)]
        if is_string:
            pairs = [(Ref(kept, (k,)), Ref(symbol, (), (Substring(Range(k, k)),))) for k in slots]
        room = bounds or (Range(ONE, slots[-1]),)
        find = (Retrieve if is_reversed else Reserve)(kept, room, at)
        return (
            (Reserve(kept, room, at), *(Assign(slot, part, at) for slot, part in pairs)),
            (find, *(Assign(replace(part, symbol=target), slot, at) for slot, part in pairs)),
        )


def described_tangent(linearized: Linearized) -> Routine:
    use = Described(linearized)
    dummies = (*use.routine.formals, *linearized.derivatives)
    body = use.tangent({})
    if use.inputs and use.is_solver:  # its rule leaves all values as they are
        body += (use.original(),)
    routine = subroutine(use.routine, linearized.name, dummies, body)
    return routine if use.inputs else replace(routine, rule=None)


def described_sweeps(
    linearized: Linearized, region: Region, is_reversed: bool, is_reread: bool
) -> tuple[Body, Body]:
    """The original with what it must keep, and the linear sweep.

    The rule runs on copies of what may have changed, and COMMON is put back after it.
    """
    use = Described(linearized)
    rule, formals = use.rule, use.routine.formals
    if not use.inputs:
        return (use.original(),), use.zeros(use.constant)
    location = region.analyses.storage.location
    touched = dict.fromkeys((*rule.reads, *rule.writes))
    copies = {
        s: use.local(s) for s in touched if s in rule.writes or location(s) in region.clobbered
    }
    is_after = is_reversed and bool(rule.backward)
    keep: Body = ()
    fetch: Body = ()
    for symbol in (s for s in copies if is_after or s in rule.reads):
        put, get = use.taped(symbol, copies[symbol] if symbol in formals else symbol, is_reversed)
        keep, fetch = keep + put, get + fetch if is_reversed else fetch + get
    shared = [s for s in copies if s not in formals]
    linear = (
        *(use.copy(s, copies[s], s) for s in shared),
        *fetch,
        *(use.cotangent(copies, is_reread) if is_reversed else use.tangent(copies)),
        *(use.copy(s, s, copies[s]) for s in shared),
    )
    return (use.original(), *keep) if is_after else (*keep, use.original()), linear


def in_each_row(routine: Routine, call: Call, rows: Range) -> Body:
    """A rule takes one direction. Each call of it starts from the same values."""
    rule, at, row = routine.rule, call.position, temporary("IDIR", INTEGER)
    assert rule is not None and rows.upper is not None
    actuals = [arg.symbol for arg in call.args if type(arg) is Ref]
    by_name = {symbol.name: symbol for symbol in actuals if not symbol.is_derivative}
    held: list[tuple[Ref, Ref]] = []
    for symbol in filter(rule.reads.__contains__, rule.writes):
        if symbol not in rule.sections:
            message = f"the description of {routine.source_name} gives no size for {symbol.name}"
            raise SourceError("unknown-size", message, at)
        part, copy = rule.sections[symbol].subscripts, symbol.as_temporary()
        held.append((Ref(by_name.get(symbol.name, symbol), part), Ref(copy, part)))
    single = {s: temporary(s.name, s.type, s.shape[1:]) for s in actuals if s.is_derivative}
    pairs = [(one, Ref(wide, (row, *wide.shape[1:]))) for wide, one in single.items()]
    body: Body = (
        *(Assign(target, source, at) for target, source in held + pairs),
        replace(call, args=tuple(single.get(symbol, Ref(symbol)) for symbol in actuals)),
        *(Assign(target, source, at) for source, target in pairs),
    )
    saves = (Assign(copy, variable, at) for variable, copy in held)
    return (*saves, Do(row, rows.lower, rows.upper, ONE, body, at))


def refuse_higher_orders(stub: Linearized) -> None:
    if (use := Described(stub)).inputs:
        advice = (
            " Higher ones come from the source of its `tangent` routine: add that to the sources."
        )
        use.refuse("first derivatives only", advice=advice * (not use.is_solver))
