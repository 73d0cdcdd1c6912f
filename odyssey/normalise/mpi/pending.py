"""Shows each wait the buffers that it may fill, and each start those that it may send.

Neither names them. So a routine that can see such a buffer lends it to the run-time module around
each call that may get to the wait. The analyses then see it change there, and the backward sweep
has its adjoint at hand as soon as that can be sent.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from odyssey.analysis.callgraph import reached_from, reaching
from odyssey.analysis.owner import Analyses
from odyssey.analysis.storage import Location, is_global, members
from odyssey.graphs import Partition
from odyssey.ir import (
    Assign,
    Base,
    Body,
    Call,
    GlobalName,
    Message,
    OwnName,
    Program,
    Purpose,
    Ref,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.build import procedure
from odyssey.ir.storage_layout import layout
from odyssey.ir.threads import has_openmp, on_first_thread, teams
from odyssey.ir.traverse import bindings, calls, walk
from odyssey.normalise.mpi.scattered import Variables
from odyssey.normalise.mpi.sites import Site, Stubs
from odyssey.rules.mpi.signatures import LEND, TAKE_BACK, Argument, Family
from odyssey.rules.mpi.stubs import ALWAYS

STARTS = ("MPI_START", "MPI_STARTALL")


@dataclass
class Requests:
    """The calls on requests that are copied to, or passed as, one another."""

    places: set[Location]
    posts: list[Site] = field(default_factory=list)  # those that have a buffer
    waits: list[Site] = field(default_factory=list)  # the others


def request_classes(sites: Iterable[Site], analyses: Analyses) -> list[Requests]:
    users = [(s, r.symbol) for s in sites if type(r := s.given("request")) is Ref]
    location = analyses.storage.location
    routines = (routine for routine in analyses.program.values() if users and not routine.rule)
    copies = Partition(map(location, pair) for r in routines for pair in _copies(r, analyses))
    found: list[Requests] = []
    for site, request in users:
        if not (own := next((c for c in found if location(request) in c.places), None)):
            found.append(own := Requests({*copies[location(request)]}))
        (own.posts if _directions(site) else own.waits).append(site)
    return found


def _copies(routine: Routine, analyses: Analyses) -> Iterator[tuple[Symbol, Symbol]]:
    for statement in walk(routine.body):
        pairs = {statement.target.symbol: statement.value} if type(statement) is Assign else {}
        if type(statement) is Call and (callee := analyses.effects.callee(statement)):
            pairs = {} if callee.rule else bindings(statement, callee)
        for target, source in pairs.items():
            if type(source) is Ref and target.type.base is Base.INTEGER and not source.symbol.value:
                yield target, source.symbol


def _directions(site: Site) -> list[Argument]:
    return [argument for argument in site.signature.arguments if argument.is_buffer]


def _is_filled_later(post: Site) -> bool:
    return any(argument.is_written for argument in _directions(post))


def _loan(site: Site, wires: Mapping[Call, int]) -> Message:
    """It stands for the call's own reading and writing."""
    wire = (wires[site.call],) if site.call in wires else ()
    is_filled = _is_filled_later(site)
    is_read = site.message.is_in_place or any(each.is_read for each in _directions(site))
    return Message(
        LEND,
        is_in_place=is_read,
        only_reads=not is_filled,
        is_aligned=False,
        sends_on=(ALWAYS, *wire * is_read),
        receives_on=wire * is_filled,
    )


def needs_loans(post: Site) -> bool:
    return _is_filled_later(post) or post.signature.family is Family.PERSISTENT


class Loans:
    """What is lent around each call."""

    def __init__(self, analyses: Analyses, stubs: Stubs) -> None:
        self.analyses, self.stubs = analyses, stubs
        self.program, self.location = analyses.program, analyses.storage.location
        self._lent: dict[Call, dict[Symbol, Message]] = defaultdict(dict)
        self._hosts: dict[Symbol, Routine] = {}  # that declare the COMMON which is lent
        self._scattered: dict[Call, Variables] = {}
        self.made: Program = {}
        self._in_teams = {*reached_from(analyses.graph, [t.name for t in teams(self.program)])}
        threaded = (name for name, routine in self.program.items() if has_openmp(routine))
        self._threaded = reaching(analyses.graph, threaded)

    def for_requests(self, requests: Requests, wires: Mapping[Call, int]) -> None:
        is_shared = any(map(is_global, requests.places))
        for post in filter(needs_loans, requests.posts):
            is_filled = _is_filled_later(post)
            waits = [w for w in requests.waits if is_filled or w.message.call in STARTS]
            named = [(post.routine, b.symbol) for _, b in post.buffers if type(b) is Ref]
            owners = self._owners(
                self._scattered.get(post.call, named),
                lambda routine: is_shared or not requests.places.isdisjoint(routine.formals),
            )
            self._add(owners, waits, _loan(post, wires))

    def for_datatype(self, site: Site, variables: Variables, wires: Mapping[Call, int]) -> None:
        self._scattered[site.call] = owners = self._owners(variables, lambda _: True)
        self._add(owners, [site], _loan(site, wires))

    def _owners(self, variables: Variables, outlasts: Callable[[Routine], bool]) -> Variables:
        """With what callers pass for them, where the use of one `outlasts` its routine."""
        found = list(variables)
        for callee, formal in found:
            if outlasts(callee):
                found += (pair for pair in self._actuals(callee, formal) if pair not in found)
        return found

    def _actuals(self, callee: Routine, formal: Symbol) -> Iterator[tuple[Routine, Symbol]]:
        names = self.analyses.graph.predecessors(callee.name) if formal in callee.formals else ()
        for caller in map(self.program.__getitem__, names):
            for call in calls(caller.body):
                actual = call.callee_name == callee.name and bindings(call, callee).get(formal)
                if type(actual) is Ref:
                    yield caller, actual.symbol

    def _add(self, owners: Variables, waits: list[Site], loan: Message) -> None:
        """COMMON is lent at the wait itself, since any routine on the way there may use it."""
        direct = {wait.call for wait in waits}
        waiting = reaching(self.analyses.graph, {wait.routine.name for wait in waits})
        shared = {self.location(s) for _, s in owners if is_global(self.location(s))}
        for routine, member in ((r, s) for r, s in owners if self.location(s) in shared):
            self._hosts[member] = routine
            for call in direct:
                self._lend(call, member, replace(loan, is_common=True))
        seen = owners + [
            (self.program[name], member)
            for name in filter(waiting.__contains__, self.program)
            for member in layout(self.program[name])
            if self.location(member) in shared
        ]
        for routine, variable in seen:
            for call in calls(routine.body):
                if call.callee_name in waiting:
                    seen += (pair for pair in self._formals(call, variable) if pair not in seen)
                is_own = self.location(variable) not in shared
                if is_own and (call in direct or call.callee_name in waiting):
                    self._lend(call, variable, loan)

    def _formals(self, call: Call, variable: Symbol) -> Iterator[tuple[Routine, Symbol]]:
        callee = self.program[call.callee_name]
        touched = self.analyses.effects.summaries[callee.name].touches
        for formal, actual in bindings(call, callee).items():
            if type(actual) is Ref and actual.symbol is variable and formal in touched:
                yield callee, formal

    def _lend(self, call: Call, variable: Symbol, loan: Message) -> None:
        lent = self._lent[call]
        if loan.is_common:  # one routine's name for it will do
            variable = next((s for s in lent if self._is_same(s, variable)), variable)
        other = lent.get(variable, loan)
        lent[variable] = replace(
            loan,
            is_in_place=loan.is_in_place or other.is_in_place,
            only_reads=loan.only_reads and other.only_reads,
            sends_on=tuple(sorted({*loan.sends_on, *other.sends_on})),
            receives_on=tuple(sorted({*loan.receives_on, *other.receives_on})),
        )

    def _is_same(self, first: Symbol, second: Symbol) -> bool:
        places = self.analyses.storage.places
        return first in members(self.location(second)) and places[first] == places[second]

    def around(self, routine: Routine, call: Call, new: Call) -> list[Statement]:
        """`new` takes the call's place. Of a team, the thread that calls MPI is the first."""
        lent = self._lent.get(call, {}).items()
        before: Body = tuple(self._call(variable, loan, call) for variable, loan in lent)
        after: Body = tuple(
            self._call(s, replace(loan, call=TAKE_BACK), call) for s, loan in reversed(lent)
        )
        if lent and routine.name in self._in_teams and call.callee_name in self._threaded:
            at = call.position.uncommented
            before, after = on_first_thread(before, at), on_first_thread(after, at)
        return [*before, new, *after]

    def _call(self, variable: Symbol, loan: Message, around: Call) -> Call:
        call = self.stubs.ours(loan, (Ref(variable),), around.position)
        if not loan.is_common:
            return call
        host, at = self._hosts[variable], call.position
        block = self.analyses.storage.places[variable].area
        own = [group for group in host.equivalences if layout(host)[group[0].symbol].area == block]
        name: GlobalName = OwnName(loan.call, Purpose.MESSAGES, len(self.made) + 1)
        commons = tuple(common for common in host.commons if common.name == block)
        self.made[name] = Routine(
            name, (), (call,), at, commons=commons, equivalences=tuple(own), copy_of=loan.call
        )
        return Call(procedure(name), (), at)
