"""A Fortran routine as a Python function with derivatives."""

import uuid
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from odyssey.api.instance import ONE, Instance, Values
from odyssey.api.matrices import Matrices
from odyssey.api.recipe import Recipe, settle
from odyssey.api.sources import Keywords, Names, Paths, meaning, names, options, paths, several
from odyssey.diagnostics import Diagnostic, UsageError
from odyssey.ir import Base, Symbol
from odyssey.native.arguments import checked
from odyssey.native.compile_flags import environment_flags
from odyssey.native.compiled_modes import ORIGINAL
from odyssey.native.compiler import find_compiler
from odyssey.native.loading import Array


def load(
    sources: Paths,
    head: str,
    wrt: Names = (),
    of: Names = (),
    *,
    setup: str = "",
    sizes: Names = (),
    checkpoints: Names = (),
    memory: str | int | None = None,
    file_per_routine: bool = False,
    libraries: Paths = (),
    library_dirs: Paths = (),
    **keywords: Unpack[Keywords],
) -> "Model":
    """Compile the routine `head` as a function from the `wrt` variables to the `of` variables.

    Each derivative is generated and compiled on first use, and all is cached. `setup` names a
    routine that is called once, to fill COMMON.
    """
    how = options(keywords, environment_flags())
    how = replace(how, include_dirs=tuple(map(Path.absolute, how.include_dirs)))
    compiler = find_compiler(["-O2"], paths(libraries), paths(library_dirs))
    files = tuple(map(Path.absolute, paths(sources)))
    recipe = Recipe(
        files,
        how,
        head,
        names(wrt),
        names(of),
        several(sizes),
        several(checkpoints),
        memory,
        file_per_routine,
        meaning(keywords),
        setup,
        compiler,
    )
    return Model(Instance(settle(recipe)), uuid.uuid4().hex)


class Model:
    """What `load` returns.

    The point comes first: the value of the `wrt` variable, or a tuple if there are several. Other
    arguments and COMMON variables are passed by their Fortran names, and hold for that call.
    """

    def __init__(self, instance: Instance, identity: str) -> None:
        self._instance, self._identity = instance, identity
        self._interface = instance.interface

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """Those from reading the sources, and from the derivatives that have been used."""
        return tuple(self._instance.diagnostics)

    def __repr__(self) -> str:
        wrt, of = (", ".join(s.name for s in v) for v in (self._interface.wrt, self._interface.of))
        return f"<odyssey.Model {self._interface.head}: {wrt} -> {of}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._instance.recipe, self._identity)

    def __call__(self, point: Any, /, **others: Any) -> Any:
        """The value of the `of` variable, or a tuple if there are several."""
        [outputs] = self._instance.call(ORIGINAL, self._given(point, others), {}, {})
        return _joined(outputs)

    def reset(self) -> None:
        """Put back COMMON as `setup` left it, and SAVE variables as they were at first."""
        self._instance.reset()

    def value_and_grad(self, point: Any, /, **others: Any) -> tuple[Any, Any]:
        """The value of an output that is one real number, and a gradient of the point's shape."""
        output = self._cost()
        given, wanted = self._given(point, others), {"CCL": self._interface.wrt}
        outputs, gradient = self._instance.call("cotangent", given, {"CCL": {output: ONE}}, wanted)
        for index, symbol in enumerate(self._interface.wrt):
            if symbol.type.kind == 4:  # some optimisers need the point's precision
                precision = np.promote_types(gradient[index].dtype, given[symbol].dtype)
                gradient[index] = gradient[index].astype(precision)
        return _joined(outputs), _joined(gradient)

    def grad(self, point: Any, /, **others: Any) -> Any:
        """The gradient of an output that is one real number."""
        return self.value_and_grad(point, **others)[1]

    def jvp(self, point: Any, direction: Any, /, **others: Any) -> tuple[Any, Any]:
        """The value, and the Jacobian times the direction."""
        seeds = {"TTL": _split(self._interface.wrt, direction)}
        given, wanted = self._given(point, others), {"TTL": self._interface.of}
        outputs, derivatives = self._instance.call("tangent", given, seeds, wanted)
        return _joined(outputs), _joined(derivatives)

    def vjp(self, point: Any, /, **others: Any) -> tuple[Any, Callable[[Any], Any]]:
        """The value, and a function from weights on it to the weights times the Jacobian."""
        return self._recorded(
            "split", self._given(point, others), self._interface.of, self._interface.wrt
        )

    def linearize(self, point: Any, /, **others: Any) -> tuple[Any, Callable[[Any], Any]]:
        """The value, and a function from a direction to the Jacobian times it."""
        return self._recorded(
            "reuse", self._given(point, others), self._interface.wrt, self._interface.of
        )

    def _recorded(
        self, mode: str, given: Values, seeded: Sequence[Symbol], wanted: Sequence[Symbol]
    ) -> tuple[Any, Callable[[Any], Any]]:
        outputs, sweep = self._instance.record(mode, given)
        return _joined(outputs), lambda seeds: _joined(sweep(_split(seeded, seeds), wanted))

    def jacobian(self, point: Any, /, **others: Any) -> Any:
        """The Jacobian. Its shape is the value's followed by the point's."""
        with self._at(point, others) as at:
            return at.nested(at.jacobian())

    def operator(self, point: Any, /, **others: Any) -> Any:
        """The Jacobian as a `scipy.sparse.linalg.LinearOperator`."""
        with self._at(point, others) as at:
            return at.operator()

    def sparsity(self, point: Any, /, **others: Any) -> Any:
        """Where the Jacobian can be other than zero, if branches and subscripts are as here."""
        from odyssey.api.sparse import detect

        with self._at(point, others) as at:
            return detect(at.reached, *at.shape)

    def sparse_jacobian(self, point: Any, pattern: Any = None, /, **others: Any) -> Any:
        """The Jacobian as a `scipy.sparse.csr_array`. Without a pattern, `sparsity` finds one."""
        from odyssey.api.sparse import detect, recover

        with self._at(point, others) as at:
            pattern = detect(at.reached, *at.shape) if pattern is None else pattern
            return recover(at.column_sums, at.row_sums, pattern, at.shape)

    def hvp(self, point: Any, direction: Any, /, **others: Any) -> Any:
        """The Hessian of an output that is one real number, times the direction."""
        seeds = {"TTL": _split(self._interface.wrt, direction), "CCL": {self._cost(): ONE}}
        given, wanted = self._given(point, others), {"CTL": self._interface.wrt}
        return _joined(self._instance.call("hessian", given, seeds, wanted)[1])

    def hessian(self, point: Any, /, **others: Any) -> Any:
        """The Hessian. Its shape is the value's followed by the point's twice."""
        with self._at(point, others) as at:
            return at.nested(at.hessian())

    @contextmanager
    def _at(self, point: Any, others: Mapping[str, Any]) -> Iterator[Matrices]:
        with self._instance.lock:
            yield Matrices(self._instance, self._given(point, others))

    def _cost(self) -> Symbol:
        output, *more = self._interface.of
        if more or output.type.base is not Base.REAL:
            raise UsageError("A gradient is of one real number: name it with `of`, or use vjp.")
        return output

    def _given(self, point: Any, others: Mapping[str, Any]) -> Values:
        given = _split(self._interface.wrt, point)
        for name, value in others.items():
            try:
                symbol = self._interface.variable(name)
            except UsageError as error:
                raise TypeError(str(error)) from None
            if symbol in given:
                raise TypeError(f"{symbol.name} is given twice.")
            given[symbol] = checked(symbol, value)
        return given


def _split(symbols: Sequence[Symbol], value: Any) -> dict[Symbol, Array]:
    if len(symbols) == 1:
        return {symbols[0]: checked(symbols[0], value)}
    if not isinstance(value, tuple | list) or len(value) != len(symbols):
        raise TypeError(f"A tuple is needed here: ({', '.join(s.name for s in symbols)}).")
    return {symbol: checked(symbol, part) for symbol, part in zip(symbols, value, strict=True)}


def _joined(arrays: Sequence[Array]) -> Any:
    return arrays[0][()] if len(arrays) == 1 else tuple(array[()] for array in arrays)


# A pool unpickles the model for each task, and a library cannot be unloaded. So a copy takes over
# the instance of one that has been dropped.
_dropped: dict[str, Instance] = {}


def _unpickled(recipe: Recipe, identity: str) -> Model:
    instance = _dropped.pop(identity, None) or Instance(recipe)
    model = Model(instance, identity)
    weakref.finalize(model, _dropped.__setitem__, identity, instance)
    return model
