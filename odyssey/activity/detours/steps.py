"""The statements by which real data leaves real variables, moves on elsewhere, or comes back."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple, TypeGuard

from odyssey.analysis.accesses import accesses
from odyssey.analysis.differentiable import differentiable_operands
from odyssey.analysis.disguises import Disguises, contents, is_text, is_transfer
from odyssey.analysis.io_channels import (
    TERMINAL,
    Channels,
    channels,
    is_formatted,
    is_internal,
    moves_files,
)
from odyssey.analysis.io_lists import is_namelist, is_repeatable, listed_items, mirrors, real_items
from odyssey.analysis.owner import Analyses
from odyssey.analysis.services import passes_no_data
from odyssey.analysis.storage import Location, members
from odyssey.ir import (
    DOUBLE,
    Assign,
    Base,
    Call,
    Expr,
    Format,
    GlobalName,
    Io,
    Ref,
    Role,
    Routine,
    Statement,
    Symbol,
)
from odyssey.ir.arrays import is_scalar
from odyssey.ir.build import temporary
from odyssey.ir.constants import integer_value
from odyssey.ir.traverse import walk

_BYTEWISE = ("FGETC", "FPUTC")

Places = tuple[Location, ...]


class Step(NamedTuple):
    """Data goes from any source to any target. Only from `sources` to `targets` is it traced."""

    sources: Places = ()
    targets: Places = ()
    lost_sources: Places = ()
    lost_targets: Places = ()
    replaced: Places = ()  # the targets that keep nothing of their old value

    def traced(self) -> "Step":
        return self._replace(lost_sources=(), lost_targets=())


def _outside(name: str) -> Symbol:
    return temporary(name, DOUBLE).symbol


class Steps:
    def __init__(self, analyses: Analyses, head: GlobalName) -> None:
        self.analyses, self.head, self.location = analyses, head, analyses.storage.location
        self.disguises = Disguises(analyses.effects)
        self.writers = cache(self._writers)
        self.library = _outside("LIBRARY")  # what routines without source keep
        self.copies = _outside("COPIES")  # the files that commands make
        self.hosts = {s: r for r in analyses.program.values() if not r.rule for s in walk(r.body)}
        self._transfers = [
            s for s in self.hosts if type(s) is Io and s.keyword in ("READ", "WRITE")
        ]

    def may_exist(self) -> bool:
        """A cheap test, which most programs fail."""
        return bool(
            self._reads_data
            or self._given_away
            or self._has_words
            or self._parsers
            or self.disguises.mixed
        )

    def may_need_tracing(self) -> bool:
        """Whether some READ of reals may get what a WRITE of reals has given."""
        reads = (io for io in self._transfers if io.keyword == "READ" and real_items(io))
        return any(self._of_write(write).sources for io in reads for write in self.writers(io))

    @cached_property
    def _reads_data(self) -> bool:
        """The terminal gives nothing back, unless its unit is opened on a file."""
        opened = (dict(s.specifiers).get("UNIT") for s in self.hosts if _is_open(s))
        is_redirected = 5 in map(integer_value, opened)
        keywords = {
            io.keyword
            for io in self._transfers
            if io.keyword == "WRITE" or is_redirected or type(_unit(io)) is not Format
        }
        return keywords == {"READ", "WRITE"}

    def is_sourceless(self, call: Call) -> bool:
        if call.is_passive or call.callee.role is Role.INTRINSIC:
            return False
        return not self.analyses.effects.callee(call) and not passes_no_data(call.callee.name)

    @cached_property
    def _channels(self) -> Channels:
        return channels(self.analyses, self.head) if self._reads_data else Channels([], {})

    @cached_property
    def written(self) -> dict[Io, Symbol]:
        """What stands for the data that each WRITE has put in external files."""
        return {io: _outside("FILE") for io in self._channels.writes}

    @cached_property
    def _internal_writes(self) -> list[Io]:
        return [io for io in self._transfers if io.keyword == "WRITE" and is_internal(io)]

    def _writers(self, read: Io) -> list[Io]:
        if not is_internal(read):
            return self._channels.writers.get(read, [])
        aliases = self.disguises.aliases(self.text_of(read))
        return [io for io in self._internal_writes if self.text_of(io) in aliases]

    def text_of(self, io: Io) -> Location:
        """The variable that is its internal file."""
        unit = _unit(io)
        return self.location(unit.symbol) if type(unit) is Ref else _outside("TEXT")

    @cached_property
    def all(self) -> dict[Statement, Step]:
        found: dict[Statement, Step] = {}
        for statement, routine in self.hosts.items():
            if type(statement) is Assign:
                found[statement] = self._of_assign(statement, routine)
            elif type(statement) is Call:
                found[statement] = self._of_call(statement)
        for io in self._transfers:
            found[io] = self._of_read(io) if io.keyword == "READ" else self._of_write(io)
        return {statement: step for statement, step in found.items() if any(step)}

    def _places(self, refs: Iterable[Expr]) -> Places:
        return tuple({self.location(ref.symbol): None for ref in refs if type(ref) is Ref})

    def _whole(self, refs: Iterable[Expr]) -> Places:
        scalars = (ref for ref in refs if type(ref) is Ref and is_scalar(ref))
        return self._places(ref for ref in scalars if self.analyses.storage.fills(ref.symbol))

    def _reals_in(self, exprs: Iterable[Expr]) -> Places:
        reals = (expr for expr in exprs if expr.type.is_differentiable)
        return self._places(ref for expr in reals for ref in differentiable_operands(expr))

    def hidden_in(self, exprs: Iterable[Expr]) -> Places:
        others = (expr for expr in exprs if not expr.type.is_differentiable)
        return self._places(ref for expr in others for ref in contents(expr))

    def _of_assign(self, assign: Assign, routine: Routine) -> Step:
        target, is_real = assign.target, assign.target.type.is_differentiable
        moved: list[Ref] = []
        if is_text(target.symbol):
            moved = [*contents(assign.value)]
        elif type(value := assign.value) is Ref and self.disguises.is_half(value):
            moved = [value]
        elif routine in self._parsers:
            digits = self.disguises.digits(routine)
            moved = [r for r in contents(assign.value) if is_text(r.symbol) or r.symbol in digits]
        if not (moved or is_real) and self._has_words:
            moved = self.disguises.moved_words(routine, assign)
        may_carry = is_text(target.symbol) or self._has_words or routine in self._parsers
        replaced = self._whole([target] if may_carry and not is_real else [])
        return Step((), self._places([target] if moved else []), self._places(moved), (), replaced)

    @cached_property
    def _parsers(self) -> set[Routine]:
        """The routines that may make numbers of digits, if reals are written as text at all."""
        writes = (io for io in self._transfers if io.keyword == "WRITE" and is_formatted(io))
        if not any(real_items(io) for io in writes if is_internal(io) or self._reads_data):
            return set()
        assigns = (s for s in self.hosts if type(s) is Assign and not is_text(s.target.symbol))
        return {self.hosts[s] for s in assigns if any(is_text(r.symbol) for r in contents(s.value))}

    @cached_property
    def _has_words(self) -> bool:
        binary = (io for io in self._transfers if io.keyword == "READ" and not is_formatted(io))
        if self.disguises.words or any(map(is_transfer, self.hosts)):
            return True
        return any(next(self._disguised_items(io), None) for io in binary)

    def _of_call(self, call: Call) -> Step:
        if is_transfer(call):
            bits = self._reals_in(call.args[:1]) + self.hidden_in(call.args[:1])
            return Step(lost_sources=bits, lost_targets=self._places(call.actuals[2:]))
        is_bytewise = call.callee.role is Role.INTRINSIC and call.callee.name in _BYTEWISE
        if moves_files(call) or is_bytewise:
            texts = self._places(accesses(call).passed) if is_bytewise else ()
            sources = (*self.written.values(), *self.hidden_in(call.args))
            return Step(lost_sources=sources, lost_targets=(self.copies, *texts))
        if not self.is_sourceless(call):
            return Step()
        variables = self._places(call.actuals)
        given = (*self._reals_in(call.args), *self.hidden_in(call.args))
        taken = (p for p in variables if p in self.disguises.words or _is_data(p))
        return Step((), (), (*given, *self._exposed), (*taken, *self._exposed))

    @cached_property
    def _exposed(self) -> Places:
        """What any routine without source may read and write."""
        cells = (c for c in self.analyses.storage.cells if c in self.analyses.storage.user_common)
        reals = (c for c in cells if any(m.type.is_differentiable for m in c.members))
        return (*reals, self.library)

    def _shared_with_library(self, io: Io) -> Places:
        """Its unit, or the name of a file opened on it, goes to a routine without source."""
        routine, unit = self.hosts[io], _unit(io)
        if not (given := self._given_away.get(routine)) or integer_value(unit) in TERMINAL:
            return ()
        others = (dict(s.specifiers) for s in walk(routine.body) if type(s) is Io)
        names = (other.get("FILE") for other in others if other.get("UNIT") == unit)
        return () if given.isdisjoint((unit, *names)) else (self.library,)

    @cached_property
    def _given_away(self) -> dict[Routine, set[Expr]]:
        """The arguments that each routine gives to those without source."""
        found: dict[Routine, set[Expr]] = defaultdict(set)
        for call, routine in self.hosts.items():
            if type(call) is Call and self.is_sourceless(call):
                found[routine].update(call.args)
        return found

    def _of_write(self, io: Io) -> Step:
        items = listed_items(io)
        reals, hidden = self._reals_in(items), self.hidden_in(items)
        if is_formatted(io):  # an integer is printed as a number
            hidden = self.hidden_in(item for item in items if item.type.base is Base.CHARACTER)
        if not is_repeatable(io):
            reals, hidden = (), reals + hidden
        if is_internal(io):
            return Step(reals, (self.text_of(io),), hidden, (), self._whole([_unit(io)]))
        file = (self.written[io],) if io in self.written else ()
        library = self._shared_with_library(io)
        return Step(reals, file, hidden, library) if file or library else Step()

    def _of_read(self, io: Io) -> Step:
        writers = self.writers(io)
        is_sure = not io.result and "IOSTAT" not in dict(io.specifiers) and not is_namelist(io)
        replaced = self._whole(i for i in io.items if is_sure and not i.type.is_differentiable)
        sources: Places = ()
        lost: Places = ()
        if is_internal(io):
            sources = (self.text_of(io),)
        elif io in self._channels.writers:
            sources, lost = tuple(self.written[write] for write in writers), (self.copies,)
        if not _can_be_traced(io, writers):
            sources, lost = (), sources + lost
        lost += () if is_internal(io) else self._shared_with_library(io)
        hidden = self._places(self._disguised_items(io))
        return Step(sources, self._places(real_items(io)), lost, hidden, replaced)

    def _disguised_items(self, read: Io) -> Iterator[Ref]:
        """Those that are not real, and may get what a WRITE made of a real."""
        items = [item for item in listed_items(read) if type(item) is Ref]
        is_line = all(is_text(item.symbol) for item in items)
        is_mirrored = not is_line and any(mirrors(read, write) for write in self.writers(read))
        for item in (item for item in items if not item.type.is_differentiable):
            is_copy = is_text(item.symbol) or not is_formatted(read)
            if is_copy and (not is_mirrored or self.location(item.symbol) in self.disguises.words):
                yield item


def _unit(io: Io) -> Expr:
    return dict(io.specifiers)["UNIT"]


def _is_open(statement: Statement) -> TypeGuard[Io]:
    return type(statement) is Io and statement.keyword == "OPEN"


def _is_data(place: Location) -> bool:
    return any(member.type.is_differentiable or is_text(member) for member in members(place))


def _can_be_traced(read: Io, writers: list[Io]) -> bool:
    """Where only some of the writers match, the run stops if it gets the reals of another."""
    matches = [_can_match(read, write) for write in writers if real_items(write)]
    return is_repeatable(read) and (any(matches) or not matches or not real_items(read))


def _can_match(read: Io, write: Io) -> bool:
    wanted, given = ({item.type.kind for item in real_items(io)} for io in (read, write))
    if is_namelist(read) != is_namelist(write):
        return False
    return is_formatted(read) or not wanted.isdisjoint(given)
