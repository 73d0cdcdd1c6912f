"""Python's values as Fortran's: types checked, sizes inferred, shapes fitted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from odyssey.diagnostics import UsageError
from odyssey.ir import Base, Symbol
from odyssey.native.interface import Interface, Shape, infer_sizes, length_of, shape_of
from odyssey.native.loading import Array

# For each Fortran type, the kinds of NumPy type that are accepted for it.
_KINDS = {
    Base.INTEGER: "iu",
    Base.REAL: "iuf",
    Base.COMPLEX: "iufc",
    Base.LOGICAL: "b",
    Base.CHARACTER: "SU",
}


def checked(symbol: Symbol, value: object) -> Array:
    """The value as an array, which may be the caller's own. Strings are padded with blanks."""
    array = np.asarray(value)
    base = symbol.type.base
    if array.dtype.kind not in _KINDS[base] and array.size:
        given = repr(array.item()) if array.ndim == 0 else f"an array of {array.dtype}"
        raise TypeError(f"{symbol.name} is {base.name}, but was given {given}.")
    if base is Base.INTEGER and array.size:
        limit = 1 << (8 * symbol.type.kind - 1)
        low, high = (array.min(), array.max()) if array.ndim else (array.item(),) * 2
        if not -limit <= low <= high < limit:
            raise UsageError(f"{symbol.name} is given a value too large for its type.")
    elif base is Base.CHARACTER:
        array = (
            np.asarray(np.strings.encode(array, "latin-1")) if array.dtype.kind == "U" else array
        )
        length = int(np.strings.str_len(array).max(initial=1))
        if length > (symbol.type.length or length):
            raise UsageError(f"{symbol.name} holds at most {symbol.type.length} characters.")
        array = np.asarray(np.strings.ljust(array, symbol.type.length or length))
    return array


@dataclass(frozen=True)
class Dimensions:
    """How large everything is in one call."""

    sizes: dict[Symbol, int]  # given or inferred
    shapes: dict[Symbol, Shape]  # of the arguments, and the COMMON variables given or named
    lengths: dict[Symbol, int]  # of the strings given


def infer_dimensions(
    interface: Interface,
    given: Mapping[Symbol, Array],
    common: Callable[[Symbol], Array],
    guess: int | None = None,
) -> Dimensions:
    """Work out the sizes and shapes of a call from the values that are given.

    `common` returns a COMMON variable's present value. `guess` replaces an unknown extent.
    """
    shapes = {symbol: value.shape for symbol, value in given.items()}
    for symbol in interface.sizes:
        if symbol in given:
            shape_of(interface, symbol, {}, shapes[symbol])
    scalars = [size for size in interface.sizes if not size.shape]
    sizes = {s: int(common(s)) for s in scalars if s not in interface.arguments and common(s)}
    sizes |= {size: int(given[size]) for size in scalars if size in given}
    sizes = infer_sizes(interface, shapes, sizes)
    for symbol in dict.fromkeys([*given, *interface.arguments, *interface.named, *sizes]):
        shapes[symbol] = shape_of(interface, symbol, sizes, shapes.get(symbol), guess)
    lengths = {symbol: value.itemsize for symbol, value in given.items()}
    for string in (argument for argument in interface.arguments if argument.length):
        needed = length_of(string, sizes, lengths)
        if lengths.setdefault(string, max(needed, 1)) != max(needed, 1):
            message = f"{string.name} has length {needed} at these sizes. Pad or cut it to that."
            raise UsageError(message)
    return Dimensions(sizes, shapes, lengths)
