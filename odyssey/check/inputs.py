"""The point at which to check: what was given, what the program sets up, and random values."""

import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from odyssey.check.child import WorkingFolder
from odyssey.diagnostics import UsageError
from odyssey.ir import Base, Symbol
from odyssey.native.arguments import Dimensions, checked, infer_dimensions
from odyssey.native.interface import Interface, MissingValue
from odyssey.native.loading import SETUP, Array, Library

# For the last extent of an assumed-size array of which nothing is known. Elements that are never
# touched do no harm, and an overrun is a crash.
GUESS = 1000

_LOGICALS = {"T": True, "TRUE": True, "F": False, "FALSE": False}


@dataclass(frozen=True)
class Inputs:
    point: dict[Symbol, Array]
    dimensions: Dimensions
    random: list[Symbol]  # the variables that were given random values and that the head reads
    guessed: list[Symbol]  # the arrays whose extent is a guess
    unset: list[Symbol]  # the COMMON variables that are read, and are zero for want of a value


def given_values(
    interface: Interface, settings: Sequence[str], file: Path | None
) -> tuple[dict[Symbol, Array], dict[Symbol, Array]]:
    """The values with a known shape, and the flat lists for arrays whose shape is not yet known."""
    shaped: dict[Symbol, Array] = {}
    listed: dict[Symbol, Array] = {}
    for name, value in _load(file).items() if file else ():
        symbol = interface.variable(name)
        try:
            shaped[symbol] = checked(symbol, value)
        except TypeError as error:
            raise UsageError(f"{file}: {error}") from None
    for setting in settings:
        name, _, text = setting.partition("=")
        symbol = interface.variable(name)
        is_one_string = symbol.type.base is Base.CHARACTER and not symbol.shape
        try:
            words = [
                _parse(symbol, word) for word in ([text] if is_one_string else text.split(","))
            ]
            value = checked(symbol, words if len(words) > 1 else words[0])
        except (ValueError, KeyError, TypeError):
            why = f"{symbol.name} cannot hold that; it is {symbol.type.base.name}"
            why = "each variable needs a --set of its own" if "=" in text else why
            raise UsageError(f"--set {setting}: {why}.") from None
        shaped.pop(symbol, None)
        is_flat = len(symbol.shape) > 1 or (symbol.shape and len(words) == 1)
        (listed if is_flat else shaped)[symbol] = value
    return shaped, listed


def _load(file: Path) -> dict[str, Array]:
    if file.exists() and not zipfile.is_zipfile(file):
        raise UsageError(f"{file} is not an .npz file, such as numpy.savez writes.")
    try:
        with np.load(file) as arrays:
            return dict(arrays)
    except (ValueError, zipfile.BadZipFile) as error:
        raise UsageError(f"{file}: {error}") from None


def _parse(symbol: Symbol, word: str) -> object:
    match symbol.type.base:
        case Base.INTEGER:
            return int(word)
        case Base.REAL:
            return float(word.upper().replace("D", "E"))
        case Base.COMPLEX:
            return complex(word.upper().replace("D", "E"))
        case Base.LOGICAL:
            return _LOGICALS[word.strip(" .").upper()]
    return word


def choose_inputs(
    library: Library,
    folder: WorkingFolder,
    seconds: float,
    given: tuple[Mapping[Symbol, Array], Mapping[Symbol, Array]],
    generator: np.random.Generator,
) -> Inputs:
    """Each rank has random values of its own, and what the setup gives it."""
    first, *others = (
        _chosen(library, s, given, generator) for s in _states(library, folder, seconds)
    )
    if not others:
        return first
    if any(
        o.dimensions != first.dimensions or o.point.keys() != first.point.keys() for o in others
    ):
        raise UsageError("The head's arguments must have the same sizes on every rank.")
    points = [inputs.point for inputs in (first, *others)]
    return replace(first, point={s: np.stack([p[s] for p in points], -1) for s in first.point})


def _chosen(
    library: Library,
    state: Mapping[Symbol, Array],
    given: tuple[Mapping[Symbol, Array], Mapping[Symbol, Array]],
    generator: np.random.Generator,
) -> Inputs:
    interface, (shaped, listed) = library.interface, given
    try:
        dimensions = infer_dimensions(interface, shaped, state.__getitem__, GUESS)
    except MissingValue as missing:
        raise UsageError(f"{missing} Give it with --set {missing.symbol.name}=VALUE.") from None
    point = {size: np.asarray(value) for size, value in dimensions.sizes.items()} | dict(shaped)
    for symbol, values in listed.items():
        shape = dimensions.shapes.get(symbol) or library.common(symbol).shape
        dimensions.shapes[symbol], dimensions.lengths[symbol] = shape, values.itemsize
        if values.ndim and values.size != np.prod(shape):
            raise UsageError(
                f"--set {symbol.name}: {values.size} values do not fill shape {shape}."
            )
        point[symbol] = values.reshape(shape, order="F") if values.ndim else np.full(shape, values)
    needed = [a.name for a in interface.arguments if _is_needed(interface, a) and a not in point]
    if needed:
        settings = " ".join(f"--set {name}=VALUE" for name in needed)
        raise UsageError(f"{interface.head} reads {', '.join(needed)}. Give {settings}.")

    random, unset = [], []
    for symbol in (s for s in (*interface.arguments, *state) if s not in point):
        is_set_up = symbol in state and (state[symbol].any() or SETUP in library.numbers)
        if is_set_up and symbol in interface.wrt:
            point[symbol] = state[symbol]
        elif symbol.type.is_differentiable and not is_set_up:
            shape = dimensions.shapes.setdefault(
                symbol, state[symbol].shape if symbol in state else ()
            )
            real, imaginary = generator.uniform(0.5, 1.5, (2, *shape))
            point[symbol] = real + 1j * imaginary if symbol.type.base is Base.COMPLEX else real
            random += [symbol] if symbol in interface.inputs or symbol in interface.wrt else []
        elif symbol.type.base is Base.CHARACTER:
            point[symbol] = checked(symbol, "")
        elif symbol in state and symbol in interface.inputs and not is_set_up:
            unset.append(symbol)
    if not any(point[symbol].size for symbol in interface.wrt):
        raise UsageError(f"{interface.wrt[0].name} has no elements at these sizes.")
    guessed = [a for a in interface.bounds if a not in shaped and interface.has_unknown_extent(a)]
    point = {symbol: _as_declared(symbol, value) for symbol, value in point.items()}
    return Inputs(point, dimensions, random, guessed, unset)


def _states(library: Library, folder: WorkingFolder, seconds: float) -> list[dict[Symbol, Array]]:
    """The COMMON variables that the point may need, as BLOCK DATA and the setup leave them."""
    interface = library.interface
    read = (s for s in interface.names.values() if s in interface.inputs)
    numbers = (s for s in read if s.type.base is not Base.CHARACTER)
    wanted = dict.fromkeys([*interface.wrt, *interface.sizes, *numbers])
    variables = [s for s in wanted if s not in interface.arguments and library.kinds[s] < 16]
    works = [partial(_set_up, variables)] * folder.ranks
    found = folder.run_each("the setup", library, works, seconds)
    return [dict(zip(variables, values, strict=True)) for values in found]


def _set_up(variables: Sequence[Symbol], library: Library) -> list[Array]:
    if SETUP in library.numbers:
        library.call(SETUP)
    return [library.common(symbol).copy() for symbol in variables]


def _is_needed(interface: Interface, argument: Symbol) -> bool:
    return argument in interface.inputs and not argument.type.is_differentiable


def _as_declared(symbol: Symbol, value: Array) -> Array:
    """The value rounded to its type, so that runs in higher precision are at the same point."""
    if not symbol.type.is_differentiable:
        return value
    size = min(symbol.type.kind, 8)
    return np.asarray(value, f"c{2 * size}" if symbol.type.base is Base.COMPLEX else f"f{size}")
