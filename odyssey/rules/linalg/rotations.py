"""The plane rotations of the level 1 BLAS."""

from odyssey.rules.linalg.algebra import all_undefined, clear, put, zeros
from odyssey.rules.linalg.entries import Arguments, rule
from odyssey.rules.linalg.matrices import Matrix
from odyssey.rules.linalg.recording import do, let, when
from odyssey.rules.linalg.scalars import Scalar, choice, limit, scalar, sqrt


def _transform(r: Arguments, h11: Scalar, h21: Scalar, h12: Scalar, h22: Scalar) -> None:
    x, y = r.vector("X", r.n), r.vector("Y", r.n)
    for i in do(1, r.n):
        u, v = let(x.old[i]), let(y.old[i])
        y.d[i] = (h21 * u + h22 * v).d
        x.d[i] = (h11 * u + h12 * v).d


@rule("[SD]ROT CSROT ZDROT", "N =X INCX =Y INCY C:r S:r")
@rule("[CZ]ROT", "N =X INCX =Y INCY C:r S")
def rot(r: Arguments) -> None:
    c, s = r.number("C"), r.number("S")
    _transform(r, c, -s.conj, s, c)


def _stored(param: Matrix) -> list[tuple[Scalar, Scalar]]:
    """For H11, H21, H12 and H22: whether the flag says that PARAM holds it, and else its value."""
    flag = param[1]
    on_diagonal, off_diagonal = flag.eq(-1) | (flag > 0), flag.eq(-1) | flag.eq(0)
    one, corner = scalar(1), choice(flag > 0, 1, 0)
    return [(on_diagonal, one), (off_diagonal, -corner), (off_diagonal, corner), (on_diagonal, one)]


@rule("[SD]ROTM", "N =X INCX =Y INCY PARAM()")
def rotm(r: Arguments) -> None:
    param = r.vector("PARAM", 5)
    h = zeros(4, 1, param.type)
    for k, (is_stored, implied) in enumerate(_stored(param), 1):
        h[k] = choice(is_stored, param[k + 1], implied)
        with when(is_stored):
            h.d[k] = param.d[k + 1]
    _transform(r, h[1], h[2], h[3], h[4])


@rule("[SD]ROTG", "=A =B >C >S")
def rotg(r: Arguments) -> None:
    """(A, B) = R (C, S). R replaces A, and S or 1/C replaces B."""
    radius, z, c, s = (r.vector(name) for name in "ABCS")
    a, b = let(radius.old[1]), let(z.old[1])
    radius.d[1] = c[1] * a.d + s[1] * b.d
    c.d[1] = s.d[1] = z.d[1] = 0
    with when(radius[1].ne(0)):
        c.d[1], s.d[1] = (a / radius[1]).d, (b / radius[1]).d
        with when(abs(a) > abs(b)):
            z.d[1] = s.d[1]
        with when((abs(a) <= abs(b)) & c[1].ne(0)):
            z.d[1] = (1 / c[1]).d


@rule("[CZ]ROTG", "=A B >C:r >S")
def complex_rotg(r: Arguments) -> None:
    radius, c, s = (r.vector(name) for name in "ACS")
    a, b = let(radius.old[1]), r.number("B")
    with when(a.ne(0)):
        phase, length = let(a / abs(a)), let(sqrt((a * a.conj + b * b.conj).re))
        radius.d[1] = (phase * length).d
        c.d[1], s.d[1] = (abs(a) / length).d, (phase * b.conj / length).d
    with when(a.eq(0)):
        for output in radius, c, s:
            all_undefined(output, "A is zero, and has no phase")


@rule("[SD]ROTMG", "=D1 =D2 =X1 Y1 =PARAM()")
def rotmg(r: Arguments) -> None:
    """Either the diagonal of H or the rest is constant: ones, but for the scaling of each row."""
    outputs, param = [r.vector(name) for name in ("D1", "D2", "X1")], r.vector("PARAM", 5)
    (d1, d2, x1), y1 = (let(output.old[1]) for output in outputs), r.number("Y1")
    h, stored = zeros(4, 1, param.type), _stored(param)
    for k, (is_stored, implied) in enumerate(stored, 1):
        h[k] = choice(is_stored, param[k + 1], implied)

    def rotated(upper: Scalar, lower: Scalar, *results: Scalar) -> None:
        upper, lower = Scalar(upper.expr), Scalar(lower.expr)
        scaled = results[0] / (upper * upper), results[1] / (lower * lower), results[2] * upper
        for output, value in zip(outputs, scaled, strict=True):
            output.d[1] = value.d

    is_first = abs(d1 * x1 * x1) > abs(d2 * y1 * y1)
    with when(param[1].ne(-2)):
        for output in outputs:
            clear(output.d)
        with when(outputs[0][1].ne(0) & is_first):
            h21, h12 = let(-y1 / x1), let(d2 * y1 / (d1 * x1))
            h.d[2], h.d[3], u = h[4] * h21.d, h[1] * h12.d, let(1 - h12 * h21)
            rotated(h[1], h[4], d1 / u, d2 / u, x1 * u)
        with when(outputs[0][1].ne(0) & ~is_first):
            h11, h22 = let(d1 * x1 / (d2 * y1)), let(x1 / y1)
            h.d[1], h.d[4], u = h[3] * h11.d, -h[2] * h22.d, let(1 + h11 * h22)
            rotated(h[3], h[2], d2 / u, d1 / u, y1 * u)
    param.d[1] = 0
    for k, (is_stored, _) in enumerate(stored, 1):
        with when(is_stored):
            put(param.d.block(1, 1, k), h.d.block(1, 1, k - 1))
    # The reference library 3.11 spoils H if it has to scale twice.
    rows = (h[1] * x1, h[3] * y1, outputs[2][1]), (h[2] * x1, h[4] * y1, scalar(0))
    for first, second, total in rows:
        margin = sqrt(limit("EPSILON", h.type)) * (abs(first) + abs(second))
        with when(param[1].eq(-1) & (abs(first + second - total) > margin)):
            for output in *outputs, param:
                all_undefined(output, "the library has scaled the rotation wrongly")
