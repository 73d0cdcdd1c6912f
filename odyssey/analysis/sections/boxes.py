"""A box around a set of elements that is safe to copy, and its bounds as expressions."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from typing import Any

import islpy as isl

from odyssey.analysis.sections import sets, workspace
from odyssey.analysis.sections.integers import Integers, Occurrence
from odyssey.analysis.sections.layouts import Layout
from odyssey.analysis.sections.polynomials import Atom, Parameter, value_of
from odyssey.analysis.sections.sets import SUBSCRIPT, Set
from odyssey.analysis.sections.workspace import GiveUpError
from odyssey.immutable import immutable
from odyssey.ir import INTEGER, LOGICAL, Expr, Op, Range, build

_OPERATORS: dict[str, Callable[..., Expr]] = {
    "add": build.add,
    "sub": build.sub,
    "mul": build.mul,
    "minus": build.neg,
    "div": build.div,
    "pdiv_q": build.div,
    "fdiv_q": lambda a, b: build.div(build.sub(a, build.function("MODULO", a, b)), b),
    "cond": build.select,
    "select": build.select,
}
_FUNCTIONS = {"min": "MIN", "max": "MAX", "pdiv_r": "MOD", "zdiv_r": "MOD"}
_LOGICAL = {"and_": "AND", "and_then": "AND", "or_": "OR", "or_else": "OR"}


def _name(member: Any) -> str:
    """Of a member of one of islpy's enumerations, which its stubs take for integers."""
    return str(member.name)


@immutable()
class Hull:
    """A box, in terms of variables as they are just before the statements that it is about."""

    bounds: tuple[Range, ...] | None  # None if no access is understood
    is_whole: bool  # every access is understood, and so lies inside or outside the declared bounds
    is_cut: bool = False  # some may lie outside both, in a dummy that is longer than declared
    is_below: bool = False  # some may lie before the first element of a dummy

    @property
    def is_proved(self) -> bool:
        """Whether it holds every access, whatever the declared bounds mean."""
        return self.is_whole and not self.is_cut


class Speller:
    """Expressions for parameters, from the routine's own variables as they are at a site."""

    def __init__(self, walk: Integers, site: Occurrence) -> None:
        self.walk, self.site = walk, site

    @cached_property
    def _spellings(self) -> dict[Atom, Expr]:
        held = [(self.walk.held(self.site, location), ref) for location, ref in self.walk.integers]
        found: dict[Atom, Expr] = {}
        for value, ref in sorted(held, key=lambda pair: pair[0].offset != 0):
            if [*value.terms.values()] == [1]:
                (atom,) = value.terms
                found.setdefault(atom, build.sub(ref, build.number(value.offset)))
        return found

    def lacks(self, parameter: Parameter) -> bool:
        known = self._spellings
        return parameter not in known and any(factor not in known for factor in parameter.factors)

    def expression(self, bound: isl.PwAff) -> Expr:
        return self._convert(isl.AstBuild.from_context(bound.domain()).expr_from_pw_aff(bound))

    def condition(self, holds: Set, context: Set) -> Expr:
        holds = holds.align_params(context.get_space()).gist(context).coalesce()
        builder = isl.AstBuild.from_context(Set.universe(holds.get_space()))
        return self._convert(builder.expr_from_set(holds))

    def _convert(self, node: isl.AstExpr) -> Expr:
        if _name(node.get_type()) == "int":
            if abs(number := node.get_val().to_python()) >= 2**31:
                raise GiveUpError
            return build.number(number)
        if _name(node.get_type()) == "id":
            if self.lacks(parameter := workspace.current().parameters[node.get_id().get_name()]):
                raise GiveUpError
            factors = [parameter] if parameter in self._spellings else parameter.factors
            return reduce(build.mul, [build.convert(self._spellings[f], INTEGER) for f in factors])
        args = [self._convert(node.get_op_arg(k)) for k in range(node.get_op_n_arg())]
        kind = _name(node.get_op_type())
        if kind in _OPERATORS:
            return _OPERATORS[kind](*args)
        if kind in _FUNCTIONS:
            return build.function(_FUNCTIONS[kind], *args)
        return Op(f".{_LOGICAL.get(kind, kind.upper())}.", tuple(args), LOGICAL)


@immutable(eq=False)
class _Side:
    """A lower or upper bound: a function of the parameters, and the expression that computes it."""

    rank: int
    k: int
    is_upper: bool
    bound: isl.PwAff
    expr: Expr

    @cached_property
    def elements(self) -> Set:
        space = self.bound.get_domain_space().add_dims(SUBSCRIPT, self.rank)
        subscript = isl.PwAff.var_on_domain(isl.LocalSpace.from_space(space), SUBSCRIPT, self.k)
        bound = self.bound.insert_domain(space)
        return subscript.le_set(bound) if self.is_upper else subscript.ge_set(bound)


def _joined(sides: Sequence[_Side], widest: bool) -> _Side:
    first, is_max = sides[0], sides[0].is_upper == widest
    if len(sides) == 1:
        return first
    bound = reduce(isl.PwAff.max if is_max else isl.PwAff.min, [side.bound for side in sides])
    expr = build.function("MAX" if is_max else "MIN", *(side.expr for side in sides))
    return replace(first, bound=bound, expr=expr)


def _declared(layout: Layout, k: int, is_upper: bool, speller: Speller) -> _Side | None:
    given = (layout.uppers if is_upper else layout.lowers)[k : k + 1]
    if not given or any(
        map(speller.lacks, sets.parameters((bound := sets.function(given[0])).domain()))
    ):
        return None
    return _Side(layout.rank, k, is_upper, bound, speller.expression(bound))


def _side(elements: Set, k: int, is_upper: bool, declared: _Side | None, speller: Speller) -> _Side:
    """The plainest bound of the elements, looked for among the pieces of the exact one."""

    def covers(sides: Sequence[_Side]) -> bool:
        return bool(sides) and elements.is_subset(_joined(sides, True).elements)

    rank = elements.dim(SUBSCRIPT)
    candidates: dict[Expr, _Side] = {}
    for _, piece in (elements.dim_max(k) if is_upper else elements.dim_min(k)).get_pieces():
        bound = isl.PwAff.from_aff(piece.floor())
        side = _Side(rank, k, is_upper, bound, speller.expression(bound))
        candidates[side.expr] = side
    sides = [side for expr, side in candidates.items() if not declared or expr != declared.expr]
    if alone := [side for side in sides if covers([side])]:
        return _joined(alone, False)
    if declared and covers([declared]) and not covers(sides):
        return declared
    sides = list(candidates.values())
    for side in sorted(sides, key=lambda side: not declared or side.expr != declared.expr):
        if covers(others := [other for other in sides if other is not side]):
            sides = others
    return _joined(sides, True)


def last_subscript(elements: Set, speller: Speller) -> Expr:
    """No last subscript of the elements is greater."""
    return _side(elements, elements.dim(SUBSCRIPT) - 1, True, None, speller).expr


def corner(elements: Set, is_last: bool, speller: Speller) -> tuple[Expr, ...]:
    """The first or last of a box around the elements, which may not all exist."""
    ranks = range(elements.dim(SUBSCRIPT))
    return tuple(_side(elements, k, is_last, None, speller).expr for k in ranks)


def greatest(numbers: Set, context: Set, speller: Speller) -> Expr | None:
    """The greatest of some numbers; less than 1 where none is positive."""
    numbers &= sets.where(1, "s0 >= 1")
    if numbers.is_empty() or not numbers.is_bounded():
        return None
    side = _side(numbers, 0, True, None, speller)
    exact = (numbers | sets.where(1, "s0 = 0")).dim_max(0)
    if side.bound.max(sets.function(value_of(0))).ne_set(exact).is_disjoint(context):
        return side.expr
    return speller.expression(exact.gist(context))


def _existing(certain: Set, layout: Layout) -> Set:
    """The elements between the array's start and one that is certain to be touched."""
    found = _towards(certain, "<") & layout.endless().declared()
    if not (below := certain & layout.before()).is_empty():
        found |= _towards(below, ">") & layout.before()
    return found


def _towards(elements: Set, relation: str) -> Set:
    """These, and all that are stored before one of them, or with ">" after one."""
    rank = elements.dim(SUBSCRIPT)
    ways = [
        " and ".join(
            [f"s{k} {relation}{'=' * (not k)} r{k}", *(f"s{j} = r{j}" for j in range(k + 1, rank))]
        )
        for k in range(rank)
    ]
    return sets.image(elements, rank, [f"(({') or ('.join(ways)}))"])


def box(elements: Set, certain: Set, context: Set, layout: Layout, speller: Speller) -> Hull:
    """Bounds that hold the elements, wherever the parameters are in `context`.

    The box is empty, or inside the declared bounds, or not past an element that is `certain`.
    """
    rank = layout.rank
    keys = [(k, is_upper) for k in range(rank) for is_upper in (False, True)]
    declared = [_declared(layout, *key, speller) for key in keys]
    sides = [
        _side(elements, *key, limit, speller) for key, limit in zip(keys, declared, strict=True)
    ]
    exists = layout.declared() if layout.has_end else sets.nothing(rank)
    exists |= _existing(certain, layout)

    inside = reduce(Set.intersect, [side.elements for side in sides])
    unsafe = inside.intersect_params(context) - exists
    for n, limit in enumerate(declared):
        if limit and not unsafe.is_subset(limit.elements):
            is_useless = limit.elements.is_subset(sides[n].elements)
            sides[n] = limit if is_useless else _joined([sides[n], limit], False)
            inside, unsafe = inside & limit.elements, unsafe & limit.elements
    bounds = [Range(sides[2 * k].expr, sides[2 * k + 1].expr) for k in range(rank)]
    if not unsafe.is_empty():  # then perhaps only when nothing is touched, as in a loop of no trips
        if not unsafe.params().is_disjoint(elements.params()):
            return Hull(None, False)
        wanted = speller.condition(elements.params(), sets.for_some(context, speller.lacks))
        lower, upper = sides[-2].expr, sides[-1].expr
        bounds[-1] = Range(lower, build.select(wanted, upper, build.sub(lower, build.ONE)))
    return Hull(tuple(bounds), True, is_cut=not elements.is_subset(inside))
