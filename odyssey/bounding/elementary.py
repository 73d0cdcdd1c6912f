"""The ranges of the maths library's functions over intervals.

Each comes with a mask of where the function may be undefined; the range covers the other points.
"""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from odyssey.bounding.interval import EPSILON, TINY, WHOLE, Array, Interval, where

LIBRARY_ERROR = 16 * EPSILON  # all that is assumed of the library: 16 units in the last place

_INF = math.inf
_ANY, _POSITIVE, _UNIT = Interval(-_INF, _INF), Interval(0.0, _INF), Interval(-1.0, 1.0)

# Each function, where it is defined, and what values it takes.
FUNCTIONS: dict[str, tuple[Callable[[Array], Array], Interval, Interval]] = {
    "SQRT": (np.sqrt, _POSITIVE, _POSITIVE),
    "EXP": (np.exp, _ANY, _POSITIVE),
    "LOG": (np.log, _POSITIVE, _ANY),
    "LOG10": (np.log10, _POSITIVE, _ANY),
    "SIN": (np.sin, _ANY, _UNIT),
    "COS": (np.cos, _ANY, _UNIT),
    "TAN": (np.tan, _ANY, _ANY),
    "ASIN": (np.arcsin, _UNIT, _ANY),
    "ACOS": (np.arccos, _UNIT, _POSITIVE),
    "ATAN": (np.arctan, _ANY, _ANY),
    "SINH": (np.sinh, _ANY, _ANY),
    "COSH": (np.cosh, _ANY, Interval(1.0, _INF)),
    "TANH": (np.tanh, _ANY, _UNIT),
    "ASINH": (np.arcsinh, _ANY, _ANY),
    "ACOSH": (np.arccosh, Interval(1.0, _INF), _POSITIVE),
    "ATANH": (np.arctanh, _UNIT, _ANY),
    "ERF": (np.vectorize(math.erf, [float]), _ANY, _UNIT),
    "ERFC": (np.vectorize(math.erfc, [float]), _ANY, Interval(0.0, 2.0)),
}
_WITH_POLES = ("LOG", "LOG10", "ATANH")  # at the ends of where they are defined


def _around(value: Array, argument: Array) -> Interval:
    """An interval round a computed result that holds the exact one. A zero at 0 or 1 is exact."""
    finite = np.clip(value, -1e308, 1e308)
    error = abs(finite) * LIBRARY_ERROR + TINY * ((argument != 0) & (argument != 1))
    low, high = np.minimum(value, finite) - error, np.maximum(value, finite) + error
    return Interval(np.fmax(low, -_INF), np.fmin(high, _INF))


def _reaches(x: Interval, phase: float, period: float) -> Array:
    """Whether x may hold pi times (phase + k period), for a whole k."""
    first, last = ((end / math.pi - phase) / period for end in (x.low, x.high))
    slack = 8 * EPSILON * (1 + x.magnitude)
    return ~(np.ceil(first - slack) > last + slack)


def function_range(name: str, x: Interval) -> tuple[Interval, Array]:
    function, defined, values = FUNCTIONS[name]
    undefined = (x.low < defined.low) | (x.high > defined.high)
    nowhere = (x.high < defined.low) | (x.low > defined.high)
    x = x.absolute() if name == "COSH" else defined.narrowed(x)
    found = _around(function(x.low), x.low).join(_around(function(x.high), x.high))
    if name in ("SIN", "COS"):
        top = 0.5 if name == "SIN" else 0
        low = np.where(_reaches(x, top + 1, 2), -1, found.low)
        found = Interval(low, np.where(_reaches(x, top, 2), 1, found.high))
    elif name == "TAN":
        nowhere = undefined = _reaches(x, 0.5, 1)
    elif name in _WITH_POLES:
        undefined = undefined | np.isinf(found.magnitude)
    return where(nowhere, WHOLE, values.narrowed(found)), undefined


def power_range(base: Interval, exponent: Interval) -> tuple[Interval, Array]:
    """A power of a positive base is monotone in both, so its extremes are at the corners."""
    is_whole = (exponent.low == exponent.high) & (exponent.low % 1 == 0)
    is_odd = is_whole & (exponent.low % 2 == 1)

    def of_positive(x: Interval) -> Interval:
        ends = [(abs(b), e) for b in (x.low, x.high) for e in (exponent.low, exponent.high)]
        corners = (_around(np.power(b, e), b) for b, e in ends)
        return _POSITIVE.narrowed(reduce(Interval.join, corners))

    found = of_positive(base.absolute())
    if np.any(is_odd & (base.low < 0)):
        above, below = (
            of_positive(_POSITIVE.narrowed(base)),
            -of_positive(_POSITIVE.narrowed(-base)),
        )
        odd = where(base.high < 0, below, where(base.low < 0, above.join(below), above))
        found = where(is_odd, odd, found)
    is_complex = ~is_whole & (base.low < 0)
    # An exponent that varies may pass through odd numbers, where a negative base is in order.
    found = where(is_complex & (exponent.low < exponent.high), WHOLE, found)
    return found, is_complex | (base.holds_zero & (exponent.low < 0))
