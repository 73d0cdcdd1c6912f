"""Random programs in which sections, components and pointers overlap in many ways."""

import random

_TEXT = """! N=4 M=4
module things
  implicit none
  type :: box
    double precision :: s = 0.5d0, fixed(4) = 0.25d0
    double precision, allocatable :: v(:)
  contains
    procedure :: mix
  end type
  type, extends(box) :: crate
  contains
    procedure :: mix => stir
  end type
  double precision, target :: shared(4)
contains
  elemental double precision function soft(t, by)
    double precision, intent(in) :: t
    double precision, intent(in), optional :: by
    soft = t/(1 + t*t)
    if (present(by)) soft = soft*cos(by)
  end function
  function turned(a) result(b)
    double precision, intent(in) :: a(0:)
    double precision :: b(size(a))
    b = sin(a(size(a) - 1:0:-1))*cos(a(0))
  end function
  subroutine mix(self)
    class(box), intent(inout) :: self
    self%v = sin(self%v + self%s)
  end subroutine
  subroutine stir(self)
    class(crate), intent(inout) :: self
    call self%box%mix()
    self%s = cos(self%s*self%v(2))
  end subroutine
end module

subroutine top(n, x, m, y)
  use things
  implicit none
  integer :: n, m, i, j, order(4) = [3, 1, 4, 2]
  double precision :: x(n), y(m)
  double precision, target :: grid(4, 4)
  double precision, allocatable :: u(:), w(:)
  double precision, pointer :: p(:), q(:), r(:)
  type(box), target :: a, b(2)
  class(box), allocatable :: c
  grid = spread(x, 1, 4)*spread(cos(x), 2, 4)
  shared = sin(x); u = x/2; a%v = x*x/4; b = a
  allocate (crate :: c); c%v = u
  p => shared; q => grid(2, :)
{body}
  y = {total}
end subroutine
"""
_ARRAYS = ["u", "p", "q", "shared", "a%v", "a%fixed", "b(1)%v", "b(2)%fixed", "c%v"]
_ARRAYS += ["grid(:, 2)", "grid(3, :)", "u(4:1:-1)", "shared(order)"]
_TARGETS = ["shared", "shared(4:1:-1)", "grid(:, 2)", "grid(3, :)", "a%fixed", "p", "q"]

# In these, each {a} is an array variable, {e} an array expression, {s} a scalar, {t} a target
# and {b} a block of statements.
_EXPRESSIONS = [
    "sin({e} + {e})", "{e}*cos({e})", "soft({e})", "soft({e}, by={s})", "turned({e})",
    "cshift({e}, 1)", "eoshift({e}, -1, {s})", "[{s}, {s}, ({s}/j, j = 1, 2)]",
    "sin(matmul(grid, {e}))", "merge({e}, {e}, order > 2)", "sum(grid, 1)/4",
]  # fmt: skip
_SCALARS = ["a%s", "c%s", "p(2)", "u(3)", "sum({a})/4", "sin(dot_product({a}, {a}))"]
_STATEMENTS = [
    "{a} = {e}", "{a} = {e}", "{a} = {e}", "a%s = {s}", "p(2:) = q(:3)*{s}",
    "p => {t}", "q => {t}", "r => p; p => q; q => r", "grid = transpose(grid)*cos({s})",
    "b(1) = a", "b = b(2:1:-1)", "a%v = b(2)%v*{s}", "b%s = b%s*{s}",
    "call c%mix()", "call b(2)%mix()", "deallocate (c); allocate (c, source=a)",
    "w = {e}; call move_alloc(w, u)", "where (order > 1) shared = sin(u)*{s}",
    "forall (j = 1:4) grid(j, j) = grid(5 - j, j)*cos(p(j))",
    "associate (z => {t})\nz = sin(z + {e})\nend associate",
    "if (associated(p, shared)) then\n{b}\nelse\n{b}\nend if",
]  # fmt: skip


def program(seed: int) -> str:
    chance = random.Random(seed)

    def filled(text: str, depth: int) -> str:
        first, *rest = text.split("{")
        return first + "".join(drawn(piece[0], depth + 1) + piece[2:] for piece in rest)

    def drawn(kind: str, depth: int) -> str:
        if kind == "b":
            choices = _STATEMENTS if depth == 1 else _STATEMENTS[:-1]
            return "\n".join(filled(chance.choice(choices), depth) for _ in range(2))
        is_leaf = kind == "e" and chance.random() < depth / 4
        choices = {"a": _ARRAYS, "e": _EXPRESSIONS, "s": _SCALARS, "t": _TARGETS}[kind]
        return filled(chance.choice(_ARRAYS if is_leaf else choices), depth)

    body = filled("{b}\n{b}\ndo i = 1, 2\n{b}\n{b}\nend do\n{b}", 0)
    return _TEXT.format(body=body, total=" + ".join(_ARRAYS[:-2]))
