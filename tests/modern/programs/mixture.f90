! Constructors, recursion with array results, overlapping rows, and a list.
! N=4 M=4
module mixed_parts
  use, intrinsic :: iso_fortran_env, only: wp => real64
  implicit none
  enum, bind(c)
    enumerator :: red = 1, green
  end enum
  type :: pt
    real(wp) :: a = 1, b(2) = 0
    character(len=:), allocatable :: name
    complex(wp) :: z = (0, 0)
  end type
  type :: node
    real(wp) :: v
    type(node), pointer :: next => null()
  end type
  interface pt
    module procedure mk
  end interface
  abstract interface
    pure function fn(t) result(r)
      import :: wp
      real(wp), intent(in) :: t(:)
      real(wp) :: r(size(t))
    end function
  end interface
  real(wp), parameter :: tab(2, 2) = reshape([1._wp, 2._wp, 3._wp, 4._wp], [2, 2], order=[2, 1])
contains
  type(pt) function mk(t, k)
    real(wp), intent(in) :: t
    integer, intent(in) :: k
    mk%a = t**k; mk%name = 'ab'//repeat('c', k); mk%z = cmplx(t, t*t, kind(t))
  end function
  pure function sq(t) result(r)
    real(wp), intent(in) :: t(:)
    real(wp) :: r(size(t))
    r = t*t(size(t):1:-1)
  end function
  recursive function rep(f, t, k) result(r)
    procedure(fn) :: f
    real(wp), intent(in) :: t(:)
    integer, intent(in) :: k
    real(wp), allocatable :: r(:)
    if (k == 0) then; r = t; else; r = sin(f(rep(f, t, k - 1))); end if
  end function
  subroutine twice(v, k)
    integer, intent(in) :: k
    real(wp), intent(inout) :: v(k)
    v = v*v(1)
  end subroutine
end module
subroutine mixture(n, x, m, y)
  use mixed_parts
  use, intrinsic :: ieee_arithmetic
  implicit none
  integer :: n, m, i, st, loc(2)
  real(wp) :: x(n), y(m), g(4, 4)
  type(pt) :: p(3)
  type(pt), allocatable :: q(:)
  type(node), pointer :: h, t
  character(len=20) :: msg
  p = [(pt(x(i), i), i = 1, 3)]
  q = p(3:1:-2); q = [q, pt(x(4), 2)]
  call twice(q%a, size(q))
  g = spread(x, 1, 4) + spread(x**2, 2, 4)
  g(1, :) = g(3, :); g(:, 2) = g(2, :); g(2:4, 1) = g(1:3, 1)
  loc = maxloc(g, mask=g < 3)
  y = rep(sq, x, 2) + g(loc(1), loc(2))*len(q(1)%name) + norm2(g, dim=2)
  y(green) = y(green) + sum(abs(q%z)) + product(q%a) + sum(matmul(tab, x(:2)))
  if (any(ieee_is_nan(y)) .or. .not. ieee_is_finite(y(1))) y = 0
  if (.not. ieee_support_nan(1.0)) y = 0
  nullify (h)
  outer: do i = 1, n
    allocate (t, stat=st, errmsg=msg); t = node(x(i)*y(i), h); h => t
  end do outer
  do while (associated(h))
    y(1) = y(1)*cos(h%v); t => h%next; deallocate (h); h => t
  end do
  y = y + minval(g, 1) + pack(g, reshape([(mod(i, 4) == 0, i = 1, 16)], [4, 4]))
  y = y + count(x > 1) + findloc(x > 1, .true., 1)
end subroutine
