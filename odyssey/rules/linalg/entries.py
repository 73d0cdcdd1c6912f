"""The entries of the table, and the arguments as a rule sees them.

An entry has names, a signature and a rule. In a name, `?` stands for S, D, C and Z, `[SD]` for two
of them, and `NAME=Z` gives the precision of one that does not begin with it. In a signature:

    =B      read and written          X()     an array; so is a name that has an LD or INC
    >W      only written              W:r     real in the complex routines too
    RESULT  of a function             W:z     an argument of the complex routines alone

Options are characters, and a name that begins with I to N is an integer.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from odyssey.immutable import immutable
from odyssey.ir import LOGICAL, Base, Case, Maker, Range, Ref, Symbol, Type
from odyssey.ir.build import ONE, TRUE, number
from odyssey.ir.types import character, complex_of
from odyssey.rules.linalg.matrices import Matrix, Store, banded, packed, rectangle
from odyssey.rules.linalg.recording import let
from odyssey.rules.linalg.scalars import Operand, Scalar, greatest, scalar

# The letters of each word mean the same. The last word also stands for any other letter.
_OPTIONS = {"UPLO": "U L", "SIDE": "L R", "DIAG": "U N", "JOBZ": "V N", "NORM": "M I FE O1"}
_TRANSPOSES = ("TRANS", "TRANSA", "TRANSB")
_QUERIES = ("LWORK", "LRWORK", "LIWORK")


class Parameter(NamedTuple):
    name: str
    is_read: bool
    is_written: bool
    is_array: bool
    kind: str  # "r" real, "i" integer, "d" double, "l" logical, "t" text, or "" as the routine


@immutable()
class Entry:
    name: str
    precision: str
    parameters: tuple[Parameter, ...]
    options: Mapping[str, list[str]]
    rule: Callable[[Arguments], None]

    @property
    def is_complex(self) -> bool:
        return self.precision in "CZ"

    @property
    def storage(self) -> str:
        """The two letters by which the library names a kind of matrix."""
        return self.name[1:].removeprefix("LAN")[:2]

    @property
    def dummies(self) -> list[str]:
        return [p.name for p in self.parameters if p.name != "RESULT"]

    def formals(self, case: Case) -> dict[str, Symbol]:
        made: dict[str, Symbol] = {}
        for parameter in sorted(self.parameters, key=lambda p: p.is_array):
            name, leading = parameter.name, made.get(f"LD{parameter.name}")
            rows = (Range(ONE, Ref(leading)),) if leading else ()
            shape = (*rows, Range(ONE, None)) if parameter.is_array else ()
            spelt = self.name if name == "RESULT" else name
            made[name] = Symbol(spelt, self._type(parameter, case), shape, origin=Maker.USER)
        return {p.name: made[p.name] for p in self.parameters}

    def _type(self, parameter: Parameter, case: Case) -> Type:
        single, double, integer = case.kinds
        real = single if self.precision in "SC" else double
        own, logical = (
            complex_of(real) if self.is_complex else real,
            replace(LOGICAL, kind=integer.kind),
        )
        kinds = {"": own, "r": real, "i": integer, "d": double, "l": logical}
        return kinds.get(parameter.kind, character(1))


TABLE: dict[str, Entry] = {}
_Rule = Callable[["Arguments"], None]


def rule(names: str, signature: str, **options: str) -> Callable[[_Rule], _Rule]:
    """Enters a function in the table. It records the tangent of the routines."""

    def enter(function: _Rule) -> _Rule:
        for pattern in names.replace("?", "[SDCZ]").split():
            letters, _, stem = pattern.lstrip("[").rpartition("]")
            stem, _, given = stem.partition("=")
            for name in [letter + stem for letter in letters] or [stem]:
                TABLE[name] = _entry(name, given or name[0], signature, options, function)
        return function

    return enter


def _entry(name: str, precision: str, signature: str, own: dict[str, str], rule: _Rule) -> Entry:
    is_complex = precision in "CZ"
    known = _OPTIONS | dict.fromkeys(_TRANSPOSES, "N T C" if is_complex else "N TC") | own
    words = re.findall(r"([=>]?)(\w+)(\(\))?(?::(\w+))?", signature)
    names, parameters = [word[1] for word in words], []
    for mark, dummy, brackets, kind in words:
        if "z" in kind and not is_complex:
            continue
        usual = "t" if dummy in known else "i" if "I" <= dummy[0] <= "N" else ""
        is_array = bool(brackets) or f"LD{dummy}" in names or f"INC{dummy}" in names
        kind = kind.replace("z", "") or usual
        parameters.append(Parameter(dummy, mark != ">", bool(mark), is_array, kind))
    options = {p.name: known[p.name].split() for p in parameters if p.name in known}
    return Entry(name, precision, tuple(parameters), options, rule)


@dataclass
class Variable:
    """An argument that is an array, is real or is written, as the rule has declared it."""

    store: Store  # in the argument itself
    used: Matrix  # the elements that the routine touches, where the rule finds them
    is_read: bool
    is_written: bool
    is_workspace: bool = False
    outlasts_failure: bool = False  # it is unchanged where INFO is not zero
    is_only_permuted: bool = False  # so its zeros stay zeros, and `used` may be too large

    @property
    def symbol(self) -> Symbol:
        return self.store.symbol

    @property
    def tangent(self) -> Symbol:
        return self.used.d.store.symbol


@dataclass
class Arguments:
    """`r.n` is the integer N, and `r["UPLO"]` an option's letter. Other arguments are declared.

    `locate` says where the values and the tangent of an argument are to be found.
    """

    entry: Entry
    case: Case
    formals: dict[str, Symbol]
    locate: Callable[[Store], Store]
    is_varied: Callable[[Symbol], bool]
    variables: dict[str, Variable] = field(default_factory=dict)
    condition: Scalar = field(default=Scalar(TRUE))  # without which the routine does nothing
    lack: str = ""  # why this case has no derivative

    def __post_init__(self) -> None:
        for name in filter(self.__contains__, _QUERIES):
            size = self.integer(name)
            self.only_if(size.ne(-1))
            self.workspace(name[1:], scalar(1) if size.is_always(-1) else greatest(1, size))

    def __contains__(self, name: str) -> bool:
        return name in self.formals

    def __getitem__(self, option: str) -> str:
        """One that the routine lacks is N: not transposed, not unit."""
        return str(dict(self.case.fixed).get(option, "N"))

    def __getattr__(self, name: str) -> Scalar:
        return self.integer(name.upper())

    @property
    def is_query(self) -> bool:
        return any(name in _QUERIES for name, _ in self.case.fixed)

    @property
    def is_hermitian(self) -> bool:
        return self.entry.storage[0] in "HP"

    def varies(self, *names: str) -> bool:
        return any(self.is_varied(self.formals[name]) for name in names)

    def integer(self, name: str) -> Scalar:
        value = dict(self.case.fixed).get(name)
        return scalar(value) if isinstance(value, int) else Scalar(Ref(self.formals[name]))

    def number(self, name: str) -> Scalar:
        """A scalar that is only read. One that a signature lacks is 1."""
        if name not in self:
            return scalar(1)
        if isinstance(value := dict(self.case.fixed).get(name), int):
            return Scalar(number(value, self.formals[name].type))
        given = self.matrix(name, 1, 1)[1]  # it is copied, as it may lie in an array that changes
        return let(given if self.varies(name) else Scalar(given.expr), name)

    def only_if(self, condition: Scalar) -> None:
        self.condition &= condition

    def matrix(
        self,
        name: str,
        rows: Operand,
        columns: Operand,
        part: Callable[[Matrix], Matrix] | None = None,
    ) -> Matrix:
        """If only a `part` of it is touched, that is the result."""
        symbol, step = self.formals[name], None
        if f"INC{name}" in self and symbol.type.base is not Base.INTEGER:
            step = None if self.integer(f"INC{name}").is_always(1) else self.integer(f"INC{name}")
        store, known = Store(symbol, scalar(rows), scalar(columns), step), self.variables.get(name)
        whole = rectangle(known.used.store if known else self.locate(store))
        matrix = part(whole) if part else whole
        parameter = next(p for p in self.entry.parameters if p.name == name)
        is_replaced = parameter.is_written and ("BETA", 0) in self.case.fixed
        is_read = parameter.is_read and not is_replaced
        self.variables[name] = Variable(store, matrix.stored, is_read, parameter.is_written)
        return matrix

    def vector(self, name: str, size: Operand = 1) -> Matrix:
        return self.matrix(name, size, 1)

    def workspace(self, name: str, size: Operand) -> None:
        if name in self:
            self.vector(name, size)
            self.variables[name].is_workspace = True

    def band(
        self, name: str, rows: Scalar, columns: Scalar, below: Scalar, above: Scalar
    ) -> Matrix:
        return banded(self.matrix(name, below + above + 1, columns).store, rows, below, above)

    def triangle(self, name: str, order: Scalar) -> Matrix:
        """As UPLO and DIAG say; packed or banded if the routine's name says so."""
        uplo, diag = self["UPLO"], self["DIAG"]
        if self.entry.storage[1] == "P":
            matrix = packed(self.vector(name, order * (order + 1) / 2).store, order, uplo)
        elif self.entry.storage[1] == "B":
            width, none = self.k if "K" in self else self.kd, scalar(0)
            matrix = self.band(
                name, order, order, *((width, none) if uplo == "L" else (none, width))
            )
        else:
            return self.matrix(name, order, order, lambda whole: whole.triangle(uplo, diag))
        return matrix.triangle(uplo, diag)

    def symmetric(self, name: str, order: Scalar) -> Matrix:
        """Or Hermitian, if the routine's name says so."""
        return self.triangle(name, order).mirrored(self["UPLO"], self.is_hermitian)

    def results(self) -> list[Variable]:
        """The reals that have been declared so far, and are written."""
        written = (v for v in self.variables.values() if v.is_written and not v.is_workspace)
        return [v for v in written if v.symbol.type.is_differentiable]

    def right_sides(self) -> Matrix:
        """B of a solver, which leaves it alone if it fails."""
        sides = self.matrix("B", self.n, self.nrhs)
        self.variables["B"].outlasts_failure = True
        return sides
