"""A rule's steps as statements. Those on whole matrices become calls of the library.

With rows, a shadow of M by N is to the library a matrix of NDIR*M by N. So each call is arranged to
have its derivatives untransposed and on the left, and then one call of level 3 serves all rows.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from odyssey.derive.transpose import assignment
from odyssey.diagnostics import Position
from odyssey.ir import REAL, Assign, Body, Do, If, Linear, Op, Ref, Statement, Symbol
from odyssey.ir.build import add as plus
from odyssey.ir.build import convert, number, runtime_call, temporary
from odyssey.ir.edit import copied
from odyssey.ir.traverse import walk
from odyssey.rules.linalg.algebra import add, copy, put, zeros, zeros_like
from odyssey.rules.linalg.calls import Actuals, call
from odyssey.rules.linalg.matrices import Implied, Matrix
from odyssey.rules.linalg.recording import Apply, Fresh, Nest, Product, Step, Undefined, recording
from odyssey.rules.linalg.scalars import Scalar, greatest
from odyssey.rules.linalg.steps import leaves, mentions

_BLOCK = 64  # of xORMQR, whose workspace also holds a triangle of that order


class Lowering:
    def __init__(self, at: Position, has_rows: bool) -> None:
        self.at, self.has_rows, self.nan = at, has_rows, temporary("NAN", REAL)
        self.counters: dict[int, Ref] = {}

    def body(self, steps: Sequence[Step]) -> Body:
        return copied(tuple(statement for step in steps for statement in self._statements(step)))

    def _statements(self, step: Step) -> Sequence[Statement]:
        match step:
            case Linear():
                return [assignment(step)]
            case Fresh(section):
                return [Assign(section, number(0, section.type), self.at)]
            case Undefined(derivative, value):
                # The product passes the NaN on to higher derivatives.
                nan = convert(self.nan, derivative.type)
                spread = Op("guarded", (nan, convert(value, nan.type)), nan.type)
                get = runtime_call("ODYSSEY_NAN", (), self.at, self.nan)
                return [get, Assign(derivative, plus(nan, spread), self.at)]
            case Nest(Do() as loop, steps):
                return [replace(loop, body=self.body(steps))]
            case Nest(If() as test, steps):
                return [replace(test, then=self.body(steps))]
            case Nest(_, steps):
                return self.body(steps)
            case Product() | Apply():
                with recording(self.at, self.counters) as simpler:
                    has_rows = self.has_rows and step.target.is_linear
                    if isinstance(step, Product):
                        _product(step, has_rows)
                    else:
                        _apply(step, has_rows)
                return self.body(_without_unused_tangents(simpler))
        return [step]


def _without_unused_tangents(steps: list[Step]) -> list[Step]:
    """A copy of values comes with a tangent, which is of no use here."""
    used = {symbol for step in leaves(steps) for symbol in mentions(step)}
    return [step for step in steps if type(step) is not Fresh or step.section.symbol in used]


def _trans(matrix: Matrix) -> str:
    return "NTC"[matrix.is_transposed + matrix.is_conjugated]


def _is_plain(matrix: Matrix) -> bool:
    return not (matrix.is_transposed or matrix.is_conjugated)


def _passable(matrix: Matrix) -> Matrix:
    """The library has no letter for a conjugate that is not transposed."""
    return copy(matrix) if matrix.is_conjugated and not matrix.is_transposed else matrix


def _product(step: Product, has_rows: bool) -> None:
    c, alpha, a, b = step.target, step.alpha, step.left, step.right
    if b.is_linear if has_rows else c.is_transposed:
        c, a, b = c.T, b.T, a.T
    if b.is_conjugated and not b.is_transposed if has_rows else c.is_conjugated:
        c, alpha, a, b = c.conj, alpha.conj, a.conj, b.conj
    if not has_rows:
        _library_product(c, alpha, _passable(a), _passable(b), is_level_3=False)
        return
    # Complex shadows may be stored as pairs of reals, and so are always copied.
    total = c if _is_plain(c) and not c.is_complex else zeros_like(c)
    a = a if _is_plain(a) and not a.is_complex else copy(a)
    _library_product(total, alpha, a, b, is_level_3=True)
    if total is not c:
        add(c, total)


def _library_product(c: Matrix, alpha: Scalar, a: Matrix, b: Matrix, is_level_3: bool) -> None:
    is_column = c.columns.is_always(1) and not is_level_3
    if a.is_mirrored or b.is_mirrored:
        side, square, other = ("L", a, b) if a.is_mirrored else ("R", b, a)
        other = other if _is_plain(other) else copy(other)
        is_hermitian = square.implied is Implied.HERMITIAN
        given: Actuals = {"UPLO": square.uplo, "ALPHA": alpha, "BETA": 1}
        if is_column and side == "L" and (is_hermitian or not c.is_complex):
            call("SYMV HEMV", A=square, N=c.rows, X=other, Y=c, **given)
        else:
            stem = "HEMM" if is_hermitian else "SYMM"
            call(stem, A=square, SIDE=side, M=c.rows, N=c.columns, B=other, C=c, **given)
    elif is_column and not b.is_conjugated:
        call("GEMV", TRANS=_trans(a), M=a.height, N=a.width, ALPHA=alpha, A=a, X=b, BETA=1, Y=c)
    elif a.columns.is_always(1) and not (is_level_3 or a.is_conjugated):
        stems = "GERC" if b.is_conjugated else "GER GERU"
        call(stems, M=c.rows, N=c.columns, ALPHA=alpha, X=a, Y=b, A=c)
    else:
        sizes = {"M": c.rows, "N": c.columns, "K": a.columns}
        call(
            "GEMM", TRANSA=_trans(a), TRANSB=_trans(b), ALPHA=alpha, A=a, B=b, BETA=1, C=c, **sizes
        )


def _apply(step: Apply, has_rows: bool) -> None:
    b, a, side = step.target, step.operator, "L"
    if has_rows or b.is_transposed:
        b, a, side = b.T, a.T, "R"
    if b.is_conjugated:
        b, a = b.conj, a.conj
    # Complex reflectors have no letter for a plain transpose either.
    if a.is_complex and a.is_conjugated != a.is_transposed and (a.is_conjugated or step.tau):
        b, a = b.conj, a.conj
    with _plain(b, is_copied=has_rows and b.is_complex) as x:
        given: Actuals = {"SIDE": side, "TRANS": _trans(a), "M": x.rows, "N": x.columns}
        if step.tau:
            room = x.room[side == "L"]
            work = zeros(_BLOCK * (greatest(1, room) + _BLOCK + 1), 1, x.type)
            work = work.d if has_rows else work
            call("ORMQR UNMQR", A=a, K=a.width, TAU=step.tau, C=x, WORK=work, **given)
            return
        given |= {"UPLO": a.uplo, "DIAG": "U" if a.implied is Implied.ONES else "N"}
        stem = "TRS" if step.is_inverse else "TRM"
        if side == "L" and x.columns.is_always(1):
            call(stem + "V", A=a, X=x, **given | {"N": x.rows})
        else:
            call(stem + "M", A=a, B=x, ALPHA=1, **given)


@contextmanager
def _plain(matrix: Matrix, is_copied: bool) -> Iterator[Matrix]:
    """The matrix, or an untransposed copy that is then put back."""
    plain = matrix if _is_plain(matrix) and not is_copied else copy(matrix)
    yield plain
    if plain is not matrix:
        put(matrix, plain)


def with_fences(body: Body, dummies: Collection[Symbol], shared: Collection[Symbol]) -> Body:
    """The `shared` dummies may overlap others, as in a vector's product with itself.

    A compiler assumes that they do not, and would mingle the updates of the two.
    """
    assigned: set[Symbol] = set()  # since the last fence

    def fenced(body: Body) -> Iterator[Statement]:
        for statement in body:
            if type(statement) is If:
                earlier = set(assigned)
                yield replace(statement, then=tuple(fenced(statement.then)))
                assigned.update(earlier)
                continue
            own = {s.target.symbol for s in walk([statement]) if type(s) is Assign} & set(dummies)
            if any(a is not b and (a in shared or b in shared) for a in assigned for b in own):
                assigned.clear()
                yield runtime_call("ODYSSEY_FENCE", (), statement.position)
            assigned.update(own)
            yield statement

    return tuple(fenced(body))
