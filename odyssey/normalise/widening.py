"""Rewriting a routine for the overruns that were found in it."""

from dataclasses import replace
from typing import NamedTuple

from odyssey.analysis.aliasing import actual
from odyssey.ir import Body, Call, Expr, GlobalName, Program, Ref, Routine, Statement, Symbol
from odyssey.ir.storage_layout import Place, layout
from odyssey.ir.traverse import map_bodies, rewrite, symbols
from odyssey.normalise.flat_views import Prologue
from odyssey.normalise.guards import Guard, guard


class Repairs(NamedTuple):
    """For one routine. To widen a variable is to put an array over a longer span in its place."""

    guards: dict[Statement, list[Guard]]  # to stand before it
    elements: dict[Symbol, Place]  # arrays to widen wherever they have subscripts
    arguments: dict[Call, dict[int, Place]]


def repaired(program: Program, repairs: dict[GlobalName, Repairs]) -> Program:
    return program | {name: _repaired(program[name], own) for name, own in repairs.items()}


def _repaired(routine: Routine, repairs: Repairs) -> Routine:
    prologue, places = Prologue(routine), layout(routine)

    def within(span: Place, ref: Ref) -> Ref:
        view = prologue.view(span, ref.type)
        shift = (places[ref.symbol].start - span.start) // ref.type.size
        return replace(view, shift=view.shift + shift).at(prologue.index(ref))

    def passing(call: Call, spans: dict[int, Place]) -> Call:
        args = [*call.args]
        for index, span in spans.items():
            args[index] = within(span, actual(call, index))
        return replace(call, args=tuple(args))

    def widened(expr: Expr) -> Expr:
        if type(expr) is Ref and expr.subscripts and expr.symbol in repairs.elements:
            return within(repairs.elements[expr.symbol], expr)
        return expr

    def rebuilt(body: Body) -> Body:
        new: list[Statement] = []
        for old in body:
            statement = changed.get(old) or map_bodies(old, rebuilt)
            if repairs.elements and not repairs.elements.keys().isdisjoint(symbols(statement)):
                statement = rewrite(statement, widened)
            new += (guard(*test, old.position) for test in repairs.guards.get(old, ()))
            new.append(statement)
        return tuple(new)

    changed: dict[Statement, Call] = {c: passing(c, s) for c, s in repairs.arguments.items()}
    return prologue.finish(replace(routine, body=rebuilt(routine.body)))
