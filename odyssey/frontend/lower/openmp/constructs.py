"""Nests OpenMP's constructs among a unit's blocks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from odyssey.diagnostics import Position
from odyssey.frontend.lower.actions import Draft
from odyssey.frontend.lower.constructs import Constructs, commented
from odyssey.frontend.lower.openmp.atomics import atomically
from odyssey.frontend.lower.openmp.data_sharing import (
    Privates,
    copy,
    variables,
)
from odyssey.frontend.lower.openmp.dealing import (
    SCHEDULES,
    Dealer,
    Schedule,
    collapsed,
)
from odyssey.frontend.lower.openmp.workshare import independent_loop
from odyssey.frontend.lower.structure import Goto, Label
from odyssey.frontend.resolve.scope import Scope
from odyssey.frontend.source.lines import SourceLine
from odyssey.frontend.syntax.nodes import Parsed, StatementKind, invalid, located, unsupported
from odyssey.frontend.syntax.openmp import Construct, Directive, directive
from odyssey.frontend.syntax.operands import parse_expression, split
from odyssey.ir import (
    INTEGER,
    LOGICAL,
    LONG,
    Base,
    Call,
    Common,
    Do,
    Expr,
    If,
    ImpliedDo,
    OwnName,
    Purpose,
    Ref,
    Symbol,
    Sync,
)
from odyssey.ir.build import FALSE, ONE, TRUE, compare, convert, number, select, temporary
from odyssey.ir.constants import element_count
from odyssey.ir.edit import by_value
from odyssey.ir.threads import exclusive, on_first_thread, sync, threads_call
from odyssey.ir.traverse import subexpressions, symbols, walk


class ThreadedConstructs(Constructs):
    def __init__(
        self,
        scope: Scope,
        statements: Sequence[tuple[SourceLine, Parsed]],
        labelled: dict[int, Parsed],
    ) -> None:
        super().__init__(scope, statements, labelled)
        self.broadcasts: list[Symbol] = []  # shared by a team, for COPYPRIVATE
        self._private: set[Symbol] = set()  # the copies that constructs have made

    def commons(self, name: str) -> tuple[Common, ...]:
        """Outside a region's own text, only static storage is sure to be shared."""
        if unsized := [s for s in self.broadcasts if element_count(s) is None]:
            what = f"COPYPRIVATE of {unsized[0].name}, whose size is not constant, in an orphan"
            raise unsupported(what)
        return tuple(
            Common(OwnName(name, Purpose.BROADCAST, k), (symbol,))
            for k, symbol in enumerate(self.broadcasts, 1)
        )

    def _statement(self, parsed: Parsed) -> Draft:
        if parsed.kind is not StatementKind.OPENMP:
            return super()._statement(parsed)
        opening, at = directive(parsed.name), self.position
        self._deepen()
        if opening.is_combined or opening.construct is Construct.PARALLEL:
            outer, self.broadcasts = self.broadcasts, []
            body = self._parallel(opening, at)
            self._private.update(self.broadcasts)  # each inner team has its own
            self.broadcasts = outer
        else:
            body = self._construct(opening, at)
        self._depth -= 1
        return body

    def _construct(self, opening: Directive, at: Position) -> Draft:
        match opening.construct:
            case Construct.BARRIER | Construct.FLUSH:
                return [sync(Sync[opening.construct], at)]
            case Construct.MASTER:
                return _first_only(self._enclosed(opening)[0], at)
            case Construct.CRITICAL:
                return [*exclusive("".join(opening.texts("")), self._enclosed(opening)[0], at)]
            case Construct.ORDERED:
                section = exclusive("ODYSSEY_ORDERED", self._enclosed(opening)[0], at)
                return [threads_call("ODYSSEY_AWAIT_ORDER", at), *section]
            case Construct.ATOMIC:
                return self._atomic(opening, at)
            case Construct.SIMD:
                clauses = tuple(clause for clause in opening.clauses if clause[0] != "REDUCTION")
                privates = self._privates(replace(opening, clauses=clauses), at)
                return self._with(privates, self._loop(opening)[0], TRUE)
        work, end = self._work(opening, at)
        waits = "NOWAIT" not in end and "NOWAIT" not in opening
        return [sync(Sync.FENCE, at), *work, sync(Sync.BARRIER if waits else Sync.FENCE, at)]

    def _work(self, opening: Directive, at: Position) -> tuple[Draft, Directive]:
        """Of a worksharing construct: what each thread does, and the directive that ends it."""
        privates = self._privates(opening, at)
        if opening.construct is Construct.SINGLE:
            body, end = self._enclosed(opening)
            single = _first_only(self._with(privates, body), at)
            return self._broadcast(
                single, variables(self.translator.scope, end.items("COPYPRIVATE")), at
            ), end
        if opening.construct is Construct.WORKSHARE:
            body, end = self._enclosed(opening)
            return self._with(privates, _shared_out(body, self._is_shared, at)), end
        schedule, before = self._schedule(opening), self.hoisted()
        is_loop = opening.construct is Construct.DO
        body, end = self._loop(opening) if is_loop else self._sections(opening, at)
        depth = max((self._count(text) for text in opening.texts("COLLAPSE")), default=1)
        index = next(k for k, statement in reversed([*enumerate(body)]) if type(statement) is Do)
        dealer = Dealer(nest := collapsed(body[index], depth), at)
        privates.add(loop.counter.symbol for loop in nest)
        body[index : index + 1] = dealer.loops(schedule)
        return [*before, *self._with(privates, body, dealer.ran_last)], end

    def _privates(self, opening: Directive, at: Position) -> Privates:
        """Before the construct's statements are read. `_with` follows them."""
        return Privates(self.translator.scope, opening, at)

    def _with(self, privates: Privates, body: Draft, ran_last: Expr = FALSE) -> Draft:
        self._private.update(privates.copies.values())
        return [*privates.opening(), *privates.within(body), *privates.closing(ran_last)]

    def _count(self, text: str) -> int:
        return self.scope.integer(parse_expression(text), "the depth of COLLAPSE")

    def _integer(self, text: str, what: str) -> Expr:
        return convert(self.translator.integer(parse_expression(text), what), LONG)

    def _schedule(self, opening: Directive) -> Schedule:
        schedule = Schedule(is_ordered="ORDERED" in opening)
        for text in opening.texts("SCHEDULE"):
            kind, *chunk = split(split(text, ":")[-1], ",")  # the modifiers only ask for speed
            if kind not in SCHEDULES or chunk[1:]:
                raise invalid(f"there is no schedule {text}")
            schedule = schedule._replace(kind=SCHEDULES[kind])
            if chunk:
                schedule = schedule._replace(chunk=self._integer(chunk[0], "the size of a chunk"))
        return schedule

    def _end(self, opening: Directive) -> Directive | None:
        """Take the directive that ends the construct, if it comes next."""
        parsed = self._ahead[-1][1]
        end = directive(parsed.name) if parsed.kind is StatementKind.OPENMP_END else None
        if not end or str(end) != f"END {opening}":
            return None
        self._take([])
        return end

    def _enclosed(self, opening: Directive) -> tuple[Draft, Directive]:
        opened = self.position
        body = _structured(self._sequence(), opening)
        return body, self._required_end(opening, opened)

    def _required_end(self, opening: Directive, opened: Position) -> Directive:
        if not (end := self._end(opening)):
            raise located(invalid(f"this {opening} has no END {opening} in its block"), opened)
        return end

    def _next(self, opening: Directive, kind: StatementKind, what: str) -> Draft:
        if self._ahead[-1][1].kind is not kind:
            raise invalid(f"{what} must follow this {opening}")
        body: Draft = []
        parsed = self._take(body)
        comments, self._comments = self._comments, ()
        first, *rest = self._statement(parsed)
        return [*body, commented(first, comments) if comments else first, *rest]

    def _loop(self, opening: Directive) -> tuple[Draft, Directive]:
        body = _structured(self._next(opening, StatementKind.DO, "a counted DO"), opening)
        return body, (not self._at_terminal() and self._end(opening)) or opening

    def _sections(self, opening: Directive, at: Position) -> tuple[Draft, Directive]:
        """As a loop over them."""
        sections = [self._sequence()]
        while self._ahead[-1][1].name == Construct.SECTION and self._take([]):
            sections.append(self._sequence())
        which = temporary("SECTION", INTEGER)
        body = tuple(
            If(compare(which, ".EQ.", number(k)), (*_structured(section, opening),), (), at)
            for k, section in enumerate(filter(None, sections), 1)
        )
        return [Do(which, ONE, number(len(body)), ONE, body, at)], self._required_end(opening, at)

    def _atomic(self, opening: Directive, at: Position) -> Draft:
        count = 2 if "CAPTURE" in opening else 1
        parts = [
            self._next(opening, StatementKind.ASSIGNMENT, "an assignment") for _ in range(count)
        ]
        if not self._at_terminal():
            self._end(opening)
        is_update = not any(word in opening for word in ("READ", "WRITE", "CAPTURE"))
        return atomically([statement for part in parts for statement in part], is_update, at)

    def _broadcast(self, single: Draft, listed: list[Symbol], at: Position) -> Draft:
        if not listed:
            return single
        buffers = {symbol: replace(symbol) for symbol in listed}
        self.broadcasts += buffers.values()
        out = [s for own, buffer in buffers.items() for s in copy(own, buffer, at)]
        back = [s for own, buffer in buffers.items() for s in copy(buffer, own, at)]
        handing = (*_first_only(out, at), sync(Sync.BARRIER, at), *back)
        # Teams of one must leave the buffer alone: several may be running, inside another team.
        ask = self.scope.procedure("OMP_GET_NUM_THREADS", is_function=True)
        count = temporary("THREADS", ask.type)
        return [*single, Call(ask, (), at, count), If(compare(count, ".GT.", ONE), handing, (), at)]

    def _parallel(self, opening: Directive, at: Position) -> Draft:
        """A call that lists the private variables, and an IF around the region's statements."""
        size, before, ahead = self._team_size(opening), self.hoisted(), [*self._ahead]
        privates = self._privates(
            Directive(Construct.PARALLEL) if opening.is_combined else opening, at
        )
        body = (self._work(opening, at) if opening.is_combined else self._enclosed(opening))[0]
        self._add_defaults(privates, opening, body, [p for _, p in ahead[len(self._ahead) :]])
        for own in variables(self.translator.scope, opening.items("COPYIN")):
            self.broadcasts.append(buffer := replace(own))
            before += copy(own, buffer, at)
            body[:0] = copy(buffer, own, at)
        body = self._with(privates, body)
        listed = [Ref(s) for s in _mentioned(body) if s in self._private or s.is_temporary]
        inside = temporary("INSIDE", LOGICAL)
        fork = sync(Sync.PARALLEL, at, by_value(size), *listed, result=inside)
        return [*before, fork, If(inside, tuple(body), (), at)]

    def _team_size(self, opening: Directive) -> Expr:
        """Zero for the default."""
        size: Expr = number(0, LONG)
        for text in opening.texts("NUM_THREADS"):
            size = self._integer(text, "the number of threads")
        for text in opening.texts("IF"):
            node = parse_expression(split(text, ":")[-1])
            size = select(self.translator.typed(node, "the condition", Base.LOGICAL), size, ONE)
        return size

    def _add_defaults(
        self, privates: Privates, opening: Directive, body: Draft, read: list[Parsed]
    ) -> None:
        """For the variables that no clause names."""
        named = {*self._named(opening), *self._private, *self.broadcasts}

        def unnamed(found: Iterable[Symbol]) -> list[Symbol]:
            users = (s for s in found if s.is_user_variable and s not in named)
            return [s for s in users if not self.scope.is_threadprivate(s.name)]

        privates.add(unnamed(_counters(body)))
        default = "".join(opening.texts("DEFAULT"))
        if default in ("PRIVATE", "FIRSTPRIVATE"):
            rest = [
                s
                for s in unnamed(self._variables_in(opening, body, read))
                if s not in privates.copies
            ]
            privates.add(rest := [s for s in rest if not s.shape or s.shape[-1].upper])
            privates.first += rest if default == "FIRSTPRIVATE" else []

    def _is_shared(self, symbol: Symbol) -> bool:
        """Whether all threads see what a WORKSHARE stores in it."""
        return not symbol.is_temporary

    def _named(self, opening: Directive) -> list[Symbol]:
        return variables(self.translator.scope, opening.variables)

    def _variables_in(self, opening: Directive, body: Draft, read: list[Parsed]) -> list[Symbol]:
        return _mentioned(body)


def _first_only(body: Draft, at: Position) -> Draft:
    return [*on_first_thread(tuple(body), at)]


def _mentioned(body: Draft) -> list[Symbol]:
    return [*dict.fromkeys(symbol for statement in walk(body) for symbol in symbols(statement))]


def _counters(body: Draft) -> Iterator[Symbol]:
    for statement in walk(body):
        loops = (statement, *subexpressions(statement))
        yield from (loop.counter.symbol for loop in loops if isinstance(loop, Do | ImpliedDo))


def _structured(body: Draft, opening: Directive) -> Draft:
    items: Draft = [*walk(body)]
    labels = {item.name for item in items if type(item) is Label}
    for jump in (item for item in items if type(item) is Goto and item.name not in labels):
        raise located(invalid(f"this jumps out of OpenMP's {opening}"), jump.position)
    return body


def _shared_out(body: Draft, is_shared: Callable[[Symbol], bool], at: Position) -> Draft:
    """A WORKSHARE: loops are dealt where they can be, and the first thread does the rest."""
    pieces: list[Draft] = []
    for is_dealt, run in groupby(body, lambda statement: independent_loop(statement, is_shared)):
        if is_dealt:
            pieces += (Dealer([loop], at).loops(Schedule()) for loop in run)
        else:
            pieces.append(_first_only([*run], at))
    return [s for piece in pieces for s in (sync(Sync.BARRIER, at), *piece)][1:]
