"""Operations on whole matrices, of values or of derivatives.

What is dense goes to the library. Bands, packed triangles and single columns of a triangle are
done in loops, which are as fast there.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

from odyssey.ir import Range, Ref, Type
from odyssey.ir.build import ONE, TRUE
from odyssey.rules.linalg.matrices import Implied, Matrix, Store, compact_shape, rectangle
from odyssey.rules.linalg.recording import (
    Apply,
    Fresh,
    Product,
    Skippable,
    assign,
    do,
    let,
    nested,
    new_symbol,
    record,
    undefined,
    when,
)
from odyssey.rules.linalg.scalars import Operand, Scalar, least, scalar

_FEW_COLUMNS = 4  # for which loops over a triangle beat copying it for the library


def _fresh(name: str, type: Type, size: Matrix, is_linear: bool) -> Store:
    symbol = new_symbol(name, type, compact_shape(*size.room), is_linear)
    record(Fresh(Ref(symbol, (Range(ONE, size.rows.expr), Range(ONE, size.columns.expr)))))
    return Store(symbol, *size.room)


def zeros_like(like: Matrix, type: Type | None = None) -> Matrix:
    """A general matrix of the rule's own. One of values has a tangent, which is zero too."""
    type = type or like.type
    store = _fresh("WORK", type, like, like.is_linear)
    if type.is_differentiable and not like.is_linear:
        store = replace(store, tangent=_fresh("WORK", type, like, True))
    return rectangle(store).block(like.rows, like.columns)


def zeros(rows: Operand, columns: Operand, type: Type) -> Matrix:
    size = Store(new_symbol("SIZE", type, (), False), scalar(rows), scalar(columns))
    return zeros_like(rectangle(size))


def identity(rows: Scalar, columns: Scalar, type: Type) -> Matrix:
    result = zeros(rows, columns, type)
    for i in do(1, least(rows, columns)):
        result[i, i] = 1
    return result


def copy(source: Matrix) -> Matrix:
    """As a general matrix."""
    result = zeros_like(source)
    for i, j, value in source.entries():
        result[i, j] = value
    return result


def copy_with_tangent(source: Matrix) -> Matrix:
    result = copy(source)
    add(result.d, source.d)
    return result


def clear(target: Matrix) -> None:
    for i, j in target.positions():
        target[i, j] = 0


def put(target: Matrix, source: Matrix) -> None:
    """Sets what the target stores."""
    for i, j in target.positions():
        target[i, j] = source[i, j]


def add(target: Matrix, source: Matrix, factor: Operand = 1) -> None:
    """Adds all of the source or, if that is general, as much as the target stores."""
    if source.is_general:
        for i, j in target.positions():
            target[i, j] += factor * source[i, j]
    else:
        for i, j, value in source.entries():
            target[i, j] += factor * value


def swap(first: Scalar, second: Scalar) -> None:
    """Two elements, which may be the same."""
    held = let(Scalar(first.expr)), let(Scalar(second.expr))
    assign(first, held[1])
    assign(second, held[0])


def add_product(target: Matrix, left: Matrix, right: Matrix, alpha: Operand = 1) -> None:
    """`target += alpha left right`, as far as the target is stored."""
    alpha = scalar(alpha)
    special = [m for m in (target, left, right) if not m.is_general]
    if all(m is not target and _is_for_library(m) for m in special) and len(special) < 2:
        _add_by_library(target, left, right, alpha)
        return
    first = special[0]
    others = left.columns if first is target else right.columns if first is left else left.rows
    if len(special) == 1 and (others.is_always(1) or not first.is_dense):
        _add_by_loops(target, left, right, alpha)
    elif len(special) == 1 and others not in (first.rows, first.columns):
        with when(others <= _FEW_COLUMNS):
            _add_by_loops(target, left, right, alpha)
        with when(others > _FEW_COLUMNS):
            _add_as_general(target, left, right, alpha)
    else:
        _add_as_general(target, left, right, alpha)


def _is_for_library(factor: Matrix) -> bool:
    return factor.is_mirrored and factor.is_dense and not factor.is_linear


def _add_by_library(target: Matrix, left: Matrix, right: Matrix, alpha: Scalar) -> None:
    left, right = (m if m.is_dense else copy(m) for m in (left, right))
    with _dense(target) as dense:
        record(Product(dense, alpha, left, right))


def _add_as_general(target: Matrix, left: Matrix, right: Matrix, alpha: Scalar) -> None:
    left, right = (m if m.is_general else copy(m) for m in (left, right))
    total = target if target.is_general else zeros_like(target)
    _add_by_library(total, left, right, alpha)
    if total is not target:
        add(target, total)


def _add_by_loops(target: Matrix, left: Matrix, right: Matrix, alpha: Scalar) -> None:
    if not right.is_general:
        target, left, right = target.T, right.T, left.T
    if target.is_general:
        for k in do(1, target.columns):
            for i, j, value in left.entries():
                target[i, k] += alpha * value * right[j, k]
    else:
        for k in do(1, left.columns):
            for i, j in target.positions():
                target[i, j] += alpha * left[i, k] * right[k, j]


@contextmanager
def _dense(target: Matrix) -> Iterator[Matrix]:
    """The target, or a copy that is then put back."""
    dense = target if target.is_dense else copy(target)
    yield dense
    if dense is not target:
        put(target, dense)


def product(left: Matrix, right: Matrix) -> Matrix:
    result = zeros(left.room[0], right.room[1], left.type).block(left.rows, right.columns)
    result = result.d if left.is_linear or right.is_linear else result
    add_product(result, left, right)
    return result


def add_tangent(target: Matrix, left: Matrix, right: Matrix, alpha: Operand = 1) -> None:
    """`target += d(alpha left right)`."""
    add_product(target, left.d, right, alpha)
    add_product(target, left, right.d, alpha)
    if not (alpha := scalar(alpha)).is_varied:
        return
    if target.is_general:
        add(target, product(left, right), alpha.d)
    else:
        scaled = zeros_like(left.d)
        add(scaled, left, alpha.d)
        add_product(target, scaled, right)


def scale(factor: Scalar, target: Matrix) -> None:
    """The tangent of `target = factor target`. A zero factor outweighs rubbish."""
    for i, j in target.positions() if not factor.is_always(1) else ():
        assign(target.d[i, j], (factor * target.old[i, j]).d, is_guarded=True)


def multiply(triangle: Matrix, target: Matrix) -> None:
    """`target = triangle target`."""
    if triangle.is_dense:
        with _dense(target) as dense:
            record(Apply(dense, triangle))
    else:
        before = copy(target)
        clear(target)
        add_product(target, triangle, before)


def solve(triangle: Matrix, target: Matrix) -> None:
    """`target = inverse(triangle) target`."""
    if triangle.is_dense:
        with _dense(target) as dense:
            record(Apply(dense, triangle, is_inverse=True))
        return
    # Substitution goes by the columns that are stored, which are rows of a transpose.
    by_rows, n = triangle.is_transposed, triangle.rows
    stored = triangle.T if by_rows else triangle
    others = stored.triangle(stored.uplo, "U")
    is_forward = (stored.uplo == "L") != by_rows
    for k in do(1, target.columns):
        for j in do(1, n) if is_forward else do(n, 1, -1):
            for i in do(*others.stored_rows(j)) if by_rows else ():
                target[j, k] -= stored[i, j] * target[i, k]
            if stored.implied is not Implied.ONES:
                target[j, k] /= stored[j, j]
            for i in do(*others.stored_rows(j)) if not by_rows else ():
                target[i, k] -= stored[i, j] * target[j, k]


def unless_zero(alpha: Scalar) -> AbstractContextManager[None]:
    """For what is multiplied by `alpha`, and may be rubbish if that is a constant zero."""
    return when(Scalar(TRUE) if alpha.is_varied or alpha.is_always(1) else alpha.ne(0))


def skippable(*outputs: Matrix) -> AbstractContextManager[None]:
    return nested(Skippable(outputs))


def all_undefined(matrix: Matrix, reason: str, *sources: Matrix) -> None:
    plain = replace(matrix, is_conjugated=False)
    for i, j in plain.positions():
        undefined(plain[i, j], reason, *sources)
