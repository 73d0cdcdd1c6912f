"""What a model says of itself, in `repr` and `help`."""

from collections.abc import Iterable, Iterator

from odyssey.api.builds import Built
from odyssey.emit import fortran
from odyssey.ir import Base, Range, Symbol
from odyssey.ir.build import ONE
from odyssey.native.builder import Builder
from odyssey.native.interface import Interface

_MOST_IN_SUMMARY = 12
_NUMPY_NAMES = {Base.INTEGER: "int", Base.REAL: "float", Base.COMPLEX: "complex"}
_CALLS = """\
For this model f, with other variables passed by name in any letter case:

  f(x, ...)                       the value y at the point x
  f.grad(x), f.value_and_grad(x)  the gradient, if y is one real number
  f.jvp(x, v), f.vjp(x)           y and J v; y and a function from w to J'w
  f.jacobian(x), f.hessian(x)     whole matrices; help(type(f)) lists the rest"""


def explained(builder: Builder, mode: str) -> Built:
    binary, interface = builder.build([mode]), builder.interface
    return Built(interface, binary, builder.diagnostics, summary(interface), manual(interface))


def summary(interface: Interface) -> str:
    def listed(symbols: Iterable[Symbol]) -> str:
        items = [f"{_name(symbol, interface)} {_type(symbol, interface)}" for symbol in symbols]
        return ", ".join(items[:_MOST_IN_SUMMARY] + ["..."] * (len(items) > _MOST_IN_SUMMARY))

    others = listed(s for s in interface.arguments if s not in interface.named)
    line = f"{interface.head}: {listed(interface.wrt)} -> {listed(interface.of)}"
    return f"{line}; {others}" if others else line


def manual(interface: Interface) -> str:
    dummies = ",".join(s.name for s in interface.arguments if s is not interface.result)
    sections = {
        "The point": [(s, _name(s, interface), "") for s in interface.wrt],
        "The value": [(s, _name(s, interface), "") for s in interface.of],
        "Other arguments": [
            (s, s.name, _need(s, interface))
            for s in interface.arguments
            if s not in interface.named and s is not interface.result
        ],
        "COMMON variables, which keep their values unless passed": sorted(
            ((s, name, "") for name, s in interface.names.items() if name.startswith("/")),
            key=lambda row: row[1],
        ),
    }
    tables = (
        "\n".join([f"{title}:", *_table([(n, _type(s, interface), note) for s, n, note in rows])])
        for title, rows in sections.items()
        if rows
    )
    return "\n\n".join([f"The Fortran routine {interface.head}({dummies}).", *tables, _CALLS])


def _table(rows: list[tuple[str, str, str]]) -> Iterator[str]:
    first, second = (max(len(row[column]) for row in rows) for column in (0, 1))
    return (f"  {name:{first}}  {type:{second}}  {note}".rstrip() for name, type, note in rows)


def _name(symbol: Symbol, interface: Interface) -> str:
    return interface.head if symbol is interface.result else symbol.name


def _need(argument: Symbol, interface: Interface) -> str:
    if argument in interface.sizes:
        return "a size: pass it, unless it follows from a shape"
    if argument in interface.inputs or interface.has_unknown_extent(argument):
        return "must be passed"
    return "starts as blanks" if argument.type.base is Base.CHARACTER else "starts as zero"


def _type(symbol: Symbol, interface: Interface) -> str:
    """NumPy's name for the type, and Fortran's bounds."""
    type, bounds = symbol.type, interface.bounds.get(symbol, symbol.shape)
    if type.base is Base.CHARACTER:
        name = f"str[{type.length}]" if type.length else "str"
    else:
        name = f"{_NUMPY_NAMES[type.base]}{8 * type.size}" if type.base in _NUMPY_NAMES else "bool"
    return f"{name}({','.join(map(_dimension, bounds))})" if bounds else name


def _dimension(bounds: Range) -> str:
    upper = fortran(bounds.upper) if bounds.upper else "*"
    return upper if bounds.lower == ONE else f"{fortran(bounds.lower)}:{upper}"
