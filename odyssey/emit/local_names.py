"""The names in one unit: which symbols it prints, and a distinct spelling for each."""

from collections.abc import Collection, Mapping
from itertools import count

from odyssey.emit.parameters import Parameters
from odyssey.emit.tokens import Name
from odyssey.ir import TYPELESS, GlobalName, Maker, Role, Symbol
from odyssey.ir.boundary import opened_name
from odyssey.ir.expressions import Used
from odyssey.ir.names import as_identifier
from odyssey.runtime import MODULES

_LONGEST = 63


class LocalNames:
    def __init__(self) -> None:
        self.symbols: list[Symbol] = []  # one for each name, in the order of first use
        self.intrinsics: dict[str, Symbol] = {}
        # From each run-time module, by their names there.
        self.imports: dict[Maker, dict[str, Symbol]] = {module: {} for module in MODULES}
        self.of_mpi: dict[str, Symbol] = {}  # the constants that the module MPI gives
        self.parameters = Parameters()
        self._names: dict[Symbol, Name] = {}
        self._procedures: dict[tuple[Role, str], Symbol] = {}
        self._used: dict[Used, Symbol] = {}
        self._required: set[Symbol] = set()

    def __call__(self, symbol: Symbol) -> Name:
        if (name := self._names.get(symbol)) is None:
            name = self._names[symbol] = self._first_use(symbol)
        return name

    def _first_use(self, symbol: Symbol) -> Name:
        """Equal PARAMETERs share a name. So do a procedure's symbols; a typed one declares it."""
        if symbol.origin is Maker.MPI:
            return self._by_name(self.of_mpi, symbol.name)
        if (equal := self.parameters.representative(symbol)) is not symbol:
            return self(equal)
        if type(origin := symbol.origin) is Used:
            if (first := self._used.setdefault(origin, symbol)) is not symbol:
                return self._names[first]
        elif symbol.role in (Role.PROCEDURE, Role.INTRINSIC):
            first = self._procedures.setdefault((symbol.role, symbol.name), symbol)
            if first is not symbol:
                if first.type == TYPELESS and symbol.type != TYPELESS:
                    self.symbols[self.symbols.index(first)] = symbol
                    self._procedures[symbol.role, symbol.name] = symbol
                return self._names[first]
        self.symbols.append(symbol)
        return Name()

    def required(self, symbol: Symbol) -> Name:
        """For a symbol that has to keep its name."""
        self._required.add(symbol)
        return self(symbol)

    def intrinsic(self, name: str) -> Name:
        return self._by_name(self.intrinsics, name)

    def imported(self, name: str, module: Maker = Maker.RUNTIME) -> Name:
        return self._by_name(self.imports[module], name)

    def of_threads(self, name: str) -> Name:
        return self.imported(name, Maker.THREADS)

    def _by_name(self, table: dict[str, Symbol], name: str) -> Name:
        if name not in table:
            table[name] = Symbol(name, TYPELESS, origin=Maker.ODYSSEY)
        return self(table[name])

    def renames(self, table: Mapping[str, Symbol]) -> dict[str, str]:
        """How each of these intrinsics or imports is spelt in the unit."""
        return {name: self(table[name]).spelling for name in sorted(table)}

    def uses(self) -> dict[str, dict[str, str]]:
        """For each module, how its names are spelt in the unit."""
        found: dict[str, dict[str, str]] = {}
        for origin, symbol in self._used.items():
            module = opened_name(origin.module) if origin.is_hidden else origin.module
            found.setdefault(module, {})[origin.name] = self(symbol).spelling
        return found

    def spell(
        self, unit: str = "", result: Symbol | None = None, blocks: Collection[GlobalName] = ()
    ) -> None:
        """Choose the spellings, once all is printed. `result` takes the unit's name."""
        fixed = [s for s in self.symbols if s.role is Role.PROCEDURE or s in self._required]
        chosen = {symbol: symbol.name for symbol in fixed} | ({result: unit} if result else {})
        taken = {unit, *MODULES.values(), *chosen.values()}
        taken.update(used.module for used in self._used)
        taken.update(["MPI"] * bool(self.of_mpi))
        chosen |= {s: s.name for s in self.symbols if s.role is Role.INTRINSIC}
        chosen |= {s: name for name, s in self.intrinsics.items() if name not in taken}
        taken.update(chosen.values())

        def take(name: str, symbol: Symbol) -> None:
            if name not in taken and (symbol.is_user_variable or name not in blocks):
                chosen[symbol] = name
                taken.add(name)

        # The user's symbols choose first, and no name gets a number until all have tried their own.
        waiting = sorted(self.symbols, key=lambda s: s.is_temporary or s.role is Role.VIEW)
        for symbol in waiting:
            if symbol not in chosen:
                take(as_identifier(symbol.name)[:_LONGEST], symbol)
        numbers = {symbol.name: count(2) for symbol in waiting}
        for symbol in waiting:
            while symbol not in chosen:
                suffix = str(next(numbers[symbol.name]))
                take(as_identifier(symbol.name)[: _LONGEST - len(suffix)] + suffix, symbol)
        for symbol, spelling in chosen.items():
            self(symbol).spelling = spelling
