"""Read Fortran as if it were generated code, and run it before and after a pass."""

from dataclasses import replace
from functools import cache

import numpy as np
from harness import assert_close, build, fixed_form, gfortran, run

from odyssey.emit import emit_units
from odyssey.frontend import read
from odyssey.ir import Derivative, Maker, Ref
from odyssey.ir.traverse import rewrite, transform, walk
from odyssey.ir.verify import verify

HEADER = """\
SUBROUTINE {}(N,X,Y,XD,YD,G,GD,S,SD)
IMPLICIT DOUBLE PRECISION (A-H,O-Z)
DIMENSION X(-9:30),Y(-9:30),XD(-9:30),YD(-9:30),G(-3:24,-3:24),GD(-3:24,-3:24)
"""

DRIVER = """\
program driver
  double precision :: v(80, 2), g(784, 2), s(2)
  open (7, file='results', access='stream', status='replace')
  do n = -1, 19
    if (n > 7 .and. n < 19) cycle
{calls}
  end do
contains
  subroutine fill
    v = reshape([(sin(1d0*i), i = 1, 160)], shape(v))
    g = reshape([(cos(1d0*i), i = 1, 1568)], shape(g))
    s = [0.3d0, 0.7d0]
  end
end
"""
CALL = """\
    call fill
    call {}(n, v(1, 1), v(41, 1), v(1, 2), v(41, 2), g(1, 1), g(1, 2), s(1), s(2))
    write (7) v(:, 1), g(:, 1), s(1), v(:, 2), g(:, 2), s(2)"""


def source(body, name="F"):
    return HEADER.format(name) + body + "\nEND\n"


def program_of(text, folder):
    """Names that end in D are derivatives, and names that start with T are temporaries."""
    path = folder / "source.f"
    path.write_text(fixed_form(text, double=False))
    sources = read([path])
    assert not [d for d in sources.diagnostics if d.severity == "error"]
    return {name: _marked(routine) for name, routine in sources.program.items()}


def _marked(routine):
    @cache
    def mark(symbol):
        is_derivative = symbol.name.endswith("D")
        if symbol.is_user_variable and (is_derivative or symbol.name.startswith("T")):
            return replace(symbol, origin=Derivative() if is_derivative else Maker.ODYSSEY)
        return symbol

    def change(expr):
        return replace(expr, symbol=mark(expr.symbol)) if type(expr) is Ref else expr

    body = transform(routine.body, lambda statement: [rewrite(statement, change)])
    return replace(routine, dummies=tuple(map(mark, routine.dummies)), body=body)


def _results(program, heads, folder, flags):
    for routine in program.values():
        verify(routine)
    (folder / "units.f").write_text(emit_units(list(program.values())))
    (folder / "driver.f90").write_text(DRIVER.format(calls="\n".join(map(CALL.format, heads))))
    gfortran(folder, "-c", *flags, "units.f")
    build(folder, "driver.f90", "units.o")
    run(folder)
    return np.fromfile(folder / "results").reshape(-1, len(heads), 2, 865)


def assert_same(before, after, folder, flags=("-fcheck=bounds", "-finit-real=nan")):
    """The user's values agree to the bit, and derivatives but for rounding."""
    heads = [name for name, routine in before.items() if len(routine.dummies) == 9]
    old, new = _results(before, heads, folder, ()), _results(after, heads, folder, flags)
    for place, head in enumerate(heads):
        text = emit_units([before[head]]) + emit_units([after[head]])
        a, b = old[:, place], new[:, place]
        assert np.isfinite(a).all(), text
        assert (a[:, 0] == b[:, 0]).all(), text
        assert_close(b[:, 1], a[:, 1], note=text)


def statements(routine, kind):
    return [statement for statement in walk(routine.body) if type(statement) is kind]
