"""Reductions that are not linear, as a gather and arithmetic, which every mode can derive.

Those are products, and scans for extremes. Any other extreme is linear once its rank is known.
"""

from collections.abc import Iterable
from dataclasses import replace

from odyssey.diagnostics import Position
from odyssey.ir import (
    INTEGER,
    Assign,
    Body,
    Call,
    Do,
    Expr,
    If,
    Op,
    OwnName,
    Program,
    Purpose,
    Range,
    Ref,
    Routine,
    Statement,
)
from odyssey.ir.build import ONE, ZERO, add, compare, function, number, procedure, select, temporary
from odyssey.normalise.mpi.handles import Handles
from odyssey.normalise.mpi.sites import Site, Stubs, dummy, edited, stub_call
from odyssey.rules.mpi.constants import constant, name_of

_NOT_LINEAR = {
    "MPI_REDUCE": ("MPI_PROD",),
    "MPI_ALLREDUCE": ("MPI_PROD",),
    "MPI_SCAN": ("MPI_PROD", "MPI_MAX", "MPI_MIN"),
    "MPI_EXSCAN": ("MPI_PROD", "MPI_MAX", "MPI_MIN"),
}


def operations(site: Site, handles: Handles) -> list[str]:
    """Of those that are not linear, the ones that it may be given."""
    op = site.given("op")
    possible = handles.of(op) if op and site.has_reals else ()
    return [name for name in _NOT_LINEAR.get(site.message.call, ()) if name in possible]


def with_gathers(program: Program, sites: Iterable[Site], handles: Handles) -> Program:
    stubs, made, changed = Stubs(program), Program(), dict[Call, Body]()
    for site in sites:
        op, at = site.given("op"), site.call.position
        assert op is not None
        body: Body = (site.call,)
        for name in operations(site, handles):
            own = OwnName(name, Purpose.MESSAGES, len(made) + 1)
            made[own], gathering = _Gathering(site, handles, stubs).parts(own, name)
            test = If(compare(op, ".EQ.", constant(name)), gathering, body, at)
            body = gathering if len(handles.of(op)) == 1 else (test,)
        changed[site.call] = body
    return edited(program, lambda _, call: changed.get(call, (call,))) | made | stubs.made


class _Gathering:
    def __init__(self, site: Site, handles: Handles, stubs: Stubs) -> None:
        self.site, self.handles, self.stubs = site, handles, stubs
        self.at: Position = site.call.position.uncommented
        names = (argument.name for argument in site.signature.arguments)
        self.actuals = dict(zip(names, site.call.args, strict=True))
        self.formals = {
            name: Ref(replace(formal))
            for name, formal in zip(self.actuals, site.stub.formals, strict=True)
            if name != "op" and not (name == "sendbuf" and name_of(self.actuals[name]))
        }
        for name in ("ranks", "rank"):
            self.actuals[name] = temporary(name.upper(), INTEGER)
            self.formals[name] = Ref(dummy(name.upper(), INTEGER, False))

    def parts(self, name: OwnName, op: str) -> tuple[Routine, Body]:
        """The routine, and what takes the call's place."""
        given, own, at = self.actuals, self.formals, self.at
        count, kind, ranks = own["count"], own["type"], own["ranks"]
        source = own.get("sendbuf", own["recvbuf"])
        every = temporary("EVERY", source.type, (Range(ONE, count), Range(ONE, ranks)))
        gather = self._mpi(
            "MPI_ALLGATHER", source, count, kind, every, count, kind, own["comm"], own["error"]
        )
        body = (gather, self._combined(every, op))
        dummies = tuple(ref.symbol for ref in own.values())
        return Routine(name, dummies, body, at, copy_of=op), (
            self._mpi("MPI_COMM_SIZE", given["comm"], given["ranks"], given["error"]),
            self._mpi("MPI_COMM_RANK", given["comm"], given["rank"], given["error"]),
            Call(procedure(name), tuple(given[each] for each in own), at),
        )

    def _mpi(self, name: str, *args: Expr) -> Call:
        call = Call(procedure(name), args, self.at)
        return stub_call(self.site.routine, call, self.handles, self.stubs)

    def _combined(self, every: Ref, op: str) -> Statement:
        at, own, result = self.at, self.formals, self.formals["recvbuf"].symbol
        i, k, total = (
            temporary("I", INTEGER),
            temporary("K", INTEGER),
            temporary("TOTAL", every.type),
        )
        term = Ref(every.symbol, (i, k))
        step = (
            Op("*", (total, term), total.type)
            if op == "MPI_PROD"
            else function(op[4:], total, term)
        )
        last = self._last_rank()
        one = (
            Assign(total, Ref(every.symbol, (i, ONE)), at),
            Do(k, number(2), last, ONE, (Assign(total, step, at),), at),
            Assign(Ref(result, (i,) if result.shape else ()), total, at),
        )
        return If(compare(last, ".GT.", ZERO), (Do(i, ONE, own["count"], ONE, one, at),), (), at)

    def _last_rank(self) -> Expr:
        """Of those whose values this rank combines, from 1; or 0."""
        rank, ranks = self.formals["rank"], self.formals["ranks"]
        if "root" in self.formals:
            return select(compare(rank, ".EQ.", self.formals["root"]), ranks, ZERO)
        return {"MPI_SCAN": add(rank, ONE), "MPI_EXSCAN": rank}.get(self.site.message.call, ranks)
