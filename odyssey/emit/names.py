"""The names of one routine.

Which names are free is known only when the whole routine is printed. Until then each named thing
is printed as one character beyond Unicode's first plane, and `spellings` says what replaces it.
"""

from itertools import count

from odyssey.ir import TYPELESS, GlobalName, Maker, Role, Symbol

_LONGEST = 63
_FIRST_MARK = 0x10000


class Names:
    def __init__(self) -> None:
        self.symbols: list[Symbol] = []  # those printed so far, in order
        self.intrinsics: dict[str, Symbol] = {}
        self.imports: dict[str, Symbol] = {}  # from the run-time module, by their names there
        self._marks: dict[Symbol, str] = {}
        self._procedures: dict[str, Symbol] = {}
        self._required: set[Symbol] = set()

    def __call__(self, symbol: Symbol) -> str:
        if (mark := self._marks.get(symbol)) is None:
            mark = self._marks[symbol] = self._new_mark(symbol)
        return mark

    def _new_mark(self, symbol: Symbol) -> str:
        if symbol.role in (Role.PROCEDURE, Role.INTRINSIC):
            first = self._procedures.setdefault(f"{symbol.role} {symbol.name}", symbol)
            if first is not symbol:
                if first.type == TYPELESS and symbol.type != TYPELESS:
                    self.symbols[self.symbols.index(first)] = symbol
                    self._procedures[f"{symbol.role} {symbol.name}"] = symbol
                return self._marks[first]
        self.symbols.append(symbol)
        return chr(_FIRST_MARK + len(self._marks))

    def required(self, symbol: Symbol) -> str:
        """For a symbol that has to keep its name."""
        self._required.add(symbol)
        return self(symbol)

    def intrinsic(self, name: str) -> str:
        return self(self.intrinsics.setdefault(name, Symbol(name, TYPELESS, origin=Maker.ODYSSEY)))

    def renames(self, wanted: dict[str, Symbol], table: dict[int, str]) -> dict[str, str]:
        """The name that each of these intrinsics or imports has in the routine."""
        return {name: table[ord(self(wanted[name]))] for name in sorted(wanted)}

    def imported(self, name: str) -> str:
        if name not in self.imports:
            self.imports[name] = Symbol(name, TYPELESS, origin=Maker.ODYSSEY)
        return self(self.imports[name])

    def spellings(
        self, unit: str, result: Symbol | None, commons: set[GlobalName]
    ) -> dict[int, str]:
        """A table for `str.translate`. `result` is to take the unit's name."""
        fixed = [s for s in self.symbols if s.role is Role.PROCEDURE or s in self._required]
        chosen = {symbol: symbol.name for symbol in fixed} | ({result: unit} if result else {})
        taken = {unit, "ODYSSEY_RUNTIME", *chosen.values()}
        chosen |= {s: s.name for s in self.symbols if s.role is Role.INTRINSIC}
        chosen |= {s: name for name, s in self.intrinsics.items() if name not in taken}
        taken.update(chosen.values())

        def is_free(name: str, symbol: Symbol) -> bool:
            return name not in taken and (symbol.is_user_variable or name not in commons)

        # The user's symbols choose first, and everyone's wish comes before anyone's second choice.
        waiting = sorted(self.symbols, key=lambda s: s.is_temporary or s.role is Role.VIEW)
        for symbol in waiting:
            if symbol not in chosen and is_free(wish := symbol.name[:_LONGEST], symbol):
                chosen[symbol] = wish
                taken.add(wish)
        numbers = {symbol.name: count(2) for symbol in waiting}
        for symbol in waiting:
            while symbol not in chosen:
                suffix = str(next(numbers[symbol.name]))
                if is_free(name := symbol.name[: _LONGEST - len(suffix)] + suffix, symbol):
                    chosen[symbol] = name
                    taken.add(name)
        table = {code: chr(code) for code in range(0x200)}  # a miss is slow
        return table | {ord(self(symbol)): name for symbol, name in chosen.items()}
