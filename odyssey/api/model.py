"""A Fortran routine as a Python function with derivatives."""

import uuid
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from odyssey.api.builds import Builds, Supplier
from odyssey.api.instance import Instance
from odyssey.api.isolated import Isolated
from odyssey.api.matrices import Matrices
from odyssey.api.operations import Function
from odyssey.api.recording import ONE, Values
from odyssey.diagnostics import Diagnostic, UsageError
from odyssey.ir import Base, Symbol
from odyssey.native.arguments import checked
from odyssey.native.compiled_modes import ORIGINAL
from odyssey.native.loading import Array


class Model:
    """What `load` returns.

    The point comes first: the value of the `wrt` variable, or a tuple if there are several. Other
    arguments and COMMON variables are passed by their Fortran names, and hold for that call.
    """

    def __init__(self, instance: Instance | Isolated, identity: str) -> None:
        self._instance, self._identity = instance, identity
        self._interface = instance.interface
        self.__doc__ = instance.builds[ORIGINAL].manual

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """Those from reading the sources, and from the derivatives that have been used."""
        return tuple(self._instance.builds.diagnostics)

    def __repr__(self) -> str:
        return f"<odyssey.Model {self._instance.builds[ORIGINAL].summary}>"

    def __reduce__(self) -> tuple[Any, ...]:
        instance = self._instance
        return _unpickled, (instance.builds.supplier, type(instance), self._identity)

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
        return _joined(outputs), _joined(gradient, _is_vector(self._interface.wrt, point))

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
        wrt, of = self._interface.wrt, self._interface.of
        outputs, sweep, _ = self._instance.record("split", self._given(point, others))
        is_vector = _is_vector(wrt, point)
        return _joined(outputs), lambda weights: _joined(sweep(_split(of, weights), wrt), is_vector)

    def linearize(self, point: Any, /, **others: Any) -> tuple[Any, Callable[[Any], Any]]:
        """The value, and a function from a direction to the Jacobian times it."""
        wrt, of = self._interface.wrt, self._interface.of
        outputs, sweep, _ = self._instance.record("reuse", self._given(point, others))
        return _joined(outputs), lambda direction: _joined(sweep(_split(wrt, direction), of))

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
        _, product = self._instance.call("hessian", given, seeds, wanted)
        return _joined(product, _is_vector(self._interface.wrt, point))

    def hessian(self, point: Any, /, **others: Any) -> Any:
        """The Hessian. Its shape is the value's followed by the point's twice."""
        with self._at(point, others) as at:
            return at.nested(at.hessian())

    @contextmanager
    def _at(self, point: Any, others: Mapping[str, Any]) -> Iterator[Matrices]:
        with self._instance.lock:
            is_vector = _is_vector(self._interface.wrt, point)
            yield Matrices(self._instance, self._given(point, others), is_vector)

    def _function(self, others: Mapping[str, Any]) -> Function:
        """For JAX and PyTorch: the model with all but its point fixed."""
        given = self._with_others({}, others)
        return Function(self._instance, {s: value.copy() for s, value in given.items()})

    def _cost(self) -> Symbol:
        output, *more = self._interface.of
        if more or output.type.base is not Base.REAL:
            raise UsageError("A gradient is of one real number: name it with `of`, or use vjp.")
        return output

    def _given(self, point: Any, others: Mapping[str, Any]) -> Values:
        return self._with_others(_split(self._interface.wrt, point), others)

    def _with_others(self, given: dict[Symbol, Array], others: Mapping[str, Any]) -> Values:
        for name, value in others.items():
            try:
                symbol = self._interface.variable(name)
            except UsageError as error:
                raise TypeError(str(error)) from None
            if symbol in given or symbol in self._interface.wrt:
                raise TypeError(f"{symbol.name} is given twice.")
            given[symbol] = checked(symbol, value)
        return given


def _is_vector(symbols: Sequence[Symbol], value: Any) -> bool:
    """Whether scalars are given as one vector, as SciPy's optimisers give them."""
    is_as_long = isinstance(value, np.ndarray) and value.shape == (len(symbols),)
    return is_as_long and not any(symbol.shape for symbol in symbols)


def _split(symbols: Sequence[Symbol], value: Any) -> dict[Symbol, Array]:
    if _is_vector(symbols, value):
        value = [*value]
    elif len(symbols) == 1:
        return {symbols[0]: checked(symbols[0], value)}
    if not isinstance(value, tuple | list) or len(value) != len(symbols):
        raise TypeError(f"A tuple is needed here: ({', '.join(s.name for s in symbols)}).")
    return {symbol: checked(symbol, part) for symbol, part in zip(symbols, value, strict=True)}


def _joined(arrays: Sequence[Array], as_vector: bool = False) -> Any:
    if as_vector:
        return np.array(arrays)
    return arrays[0][()] if len(arrays) == 1 else tuple(array[()] for array in arrays)


def new_model(supplier: Supplier, is_isolated: bool) -> Model:
    return Model((Isolated if is_isolated else Instance)(Builds(supplier)), uuid.uuid4().hex)


# A pool unpickles the model for each task, and a library cannot be unloaded. So a copy takes over
# the instance of one that has been dropped.
_dropped: dict[str, Instance | Isolated] = {}


def _unpickled(supplier: Supplier, kind: type[Instance | Isolated], identity: str) -> Model:
    instance = _dropped.pop(identity, None) or kind(Builds(supplier))
    model = Model(instance, identity)
    weakref.finalize(model, _dropped.__setitem__, identity, instance)
    return model
