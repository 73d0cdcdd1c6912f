"""Storage as a row of elements: flat arrays over shared storage, and linear subscripts."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, cached_property

from odyssey.diagnostics import SourceError
from odyssey.immutable import immutable
from odyssey.ir import LONG, Assign, Expr, Range, Ref, Routine, Symbol, Type
from odyssey.ir.build import ONE, add, convert, extent, mul, number, sub, temporary
from odyssey.ir.constants import integer_value
from odyssey.ir.storage_layout import Place, layout, overlaid, padded
from odyssey.ir.traverse import symbols


@immutable()
class View:
    """A run of storage that starts `shift` elements into a scalar or an array of rank one."""

    symbol: Symbol
    shift: int = 0

    def at(self, index: Expr) -> Ref:
        """An element of the run, whose first is number 1."""
        if not self.symbol.shape:
            return Ref(self.symbol)
        before = add(_folded(self.symbol.shape[0].lower), number(self.shift - 1))
        return Ref(self.symbol, (add(index, before),))


def _folded(expr: Expr) -> Expr:
    value = integer_value(expr)
    return expr if value is None else number(value)


class Prologue:
    """The declarations and entry statements that a pass adds to a routine.

    `may_change` says whether the routine can change a variable, and with it the value of a bound.
    """

    def __init__(
        self, routine: Routine, may_change: Callable[[Symbol], bool] = lambda _: False
    ) -> None:
        self.made: dict[Symbol, Place] = {}  # the new arrays, and what each was first made for
        self._routine = self._declared = routine
        self._may_change = may_change
        self._frozen: dict[Expr, Ref] = {}
        self.count = cache(self._count)
        self._indices: dict[object, Expr] = {}

    @cached_property
    def places(self) -> Mapping[Symbol, Place]:
        return layout(self._declared)

    def view(self, place: Place, type: Type, owner: Routine | None = None) -> View:
        """A name for shared storage. A COMMON block that is new here is declared as in `owner`."""
        if owner and not any(other.area == place.area for other in self.places.values()):
            block = [padded(c, layout(owner)) for c in owner.commons if c.name == place.area]
            self._declared = replace(self._declared, commons=(*self._declared.commons, *block))
            del self.places
        before = {
            symbol: other
            for symbol, other in self.places.items()
            if other.area == place.area
            and other.start <= place.start
            and (place.start - other.start) % type.size == 0
        }
        for symbol, other in before.items():
            if symbol.type == type and len(symbol.shape) <= 1 and other.end >= place.end:
                return View(symbol, (place.start - other.start) // type.size)
        if not before:
            message = f"{self._routine.source_name} needs shared storage that is not aligned"
            raise SourceError("unsupported", message, self._routine.position)
        anchor = max(before, key=lambda symbol: before[symbol].start)
        start = before[anchor].start
        self._declared, flat = overlaid(self._declared, anchor, type, place.end)
        del self.places
        self.made[flat] = place
        return View(flat, (place.start - start) // type.size)

    def index(self, ref: Ref) -> Expr:
        """Which element of its variable a reference starts at, counting from 1."""
        if (index := self._indices.get(key := (ref.subscripts, ref.symbol.shape))) is None:
            index = self._indices[key] = self._index(ref)
        return index

    def _index(self, ref: Ref) -> Expr:
        shape = ref.symbol.shape
        if not ref.subscripts:
            return ONE
        index = sub(ref.subscripts[0], sub(self.on_entry(shape[0].lower), ONE))
        for rank, subscript in enumerate(ref.subscripts[1:], 1):
            steps = sub(subscript, self.on_entry(shape[rank].lower))
            index = add(index, mul(steps, self.count(shape[:rank])))
        return index

    def _count(self, shape: tuple[Range, ...]) -> Expr:
        """How many elements these bounds held on entry."""
        count: Expr = ONE
        for bounds in shape:
            size = self.on_entry(extent(bounds))
            count = mul(count, size if integer_value(size) is not None else convert(size, LONG))
        return count

    def on_entry(self, bound: Expr) -> Expr:
        """With the value that it had then."""
        if not any(map(self._may_change, symbols(bound))):
            return _folded(bound)
        return self._frozen.setdefault(bound, temporary("BOUND", bound.type))

    def finish(self, routine: Routine) -> Routine:
        """The routine, which was rewritten with this prologue's help, with what it now needs."""
        if self._declared is self._routine and not self._frozen:
            return routine
        position = routine.position.uncommented
        entry = [Assign(copy, bound, position) for bound, copy in self._frozen.items()]
        return replace(
            routine,
            body=(*entry, *routine.body),
            commons=self._declared.commons,
            equivalences=self._declared.equivalences,
        )
