! Everyday forms of old and new Fortran, each in a line or two
! N=4 M=8
module habits
  implicit none
  type :: constants
    integer :: n
    double precision :: g
  end type
  type :: state
    double precision :: a = 1, b(2) = 2
  end type
  type :: pair
    sequence
    double precision :: p, q
  end type
  type(constants), parameter :: earth = constants(2, g=0.5d0)
  double precision, parameter :: table(earth%n, 2) = reshape([1, 2, 3, 4], shape(table))
  double precision, parameter :: square(0:1, 2) = matmul(table, table)*earth%g
  double precision :: all(5), corner, sheet(2, 2)
  equivalence (all(2), sheet), (sheet(2, 1), corner)
  type(state), target :: now
  double precision, allocatable, target :: pool(:, :)
  double precision, pointer :: part => null(), inner(:, :) => null()
contains
  function upper(s) result(t)
    character(*), intent(in) :: s
    character(len(s)) :: t
    t = s
    t(1:1) = achar(iachar(s(1:1)) - 32)
  end function
  function squared(a) result(r)
    double precision, intent(in) :: a
    real(kind(a)) :: r
    r = a*a
  end function
  double precision function total(a, mask, least)
    double precision, intent(in) :: a(:)
    logical, intent(in), optional :: mask(:)
    double precision, intent(in), optional :: least
    total = sum(a**2, mask=mask)*max(a(1), a(2), least)
  end function
  double precision function worth(it)
    class(*), intent(in) :: it
    select type (it)
    type is (integer)
      worth = it
    type is (state)
      worth = it%a*it%b(2)
    class default
      worth = 3
    end select
  end function
  subroutine ping(k, t)
    integer :: k
    double precision :: t
    double precision, allocatable :: w(:)
    w = [t, t*t]
    if (k > 0) call pong(k - 1, t)
    t = sin(t*w(2) + w(1))
  end subroutine
  subroutine pong(k, t)
    integer :: k
    double precision :: t
    call ping(k, t)
  end subroutine
end module

subroutine idioms(n, x, m, y)
  use habits
  implicit none
  integer :: n, m, i, order(4)
  double precision :: x(n), y(m)
  double precision, allocatable :: least, w(:)
  logical, allocatable :: mask(:)
  complex(kind(1d0)) :: z(2)
  character(400) :: line
  procedure(double precision), pointer :: f
  type(pair) :: both
  f => squared
  y(1) = f(x(1))*square(0, 2)*index('aBcd', upper('bc'))
  y(2) = total(x, mask, least)
  mask = x > 0.9d0; least = 2*x(3)
  y(2) = y(2) + total(x, mask, least)
  order = [2, 3, 4, 1]; order(order) = order(4:1:-1)
  w = transfer(reshape(x(order), [2, 2]), x)
  call halve(w(::2), *10)
  w = 0
10 all = [w, x(1)]; corner = corner*sheet(1, 2)
  y(3) = sum(all*all(5:1:-1))
  now = state(x(1), x(2:3)); part => now%b(2); part = part*x(4)
  y(4) = worth(now)*worth(2)*worth('a')
  pool = spread(x, 2, 3); inner => pool(2:3, ::2); inner = inner**2
  y(5) = sum(pool)
  z = x(:2); z%im = x(3:); z(1)%re = z(2)%im**2
  both = pair(real(product(z)), x(2)); call multiply(both)
  y(6) = both%p
  y(7) = x(3); call ping(2, y(7))
  block
    integer :: weights(2)
    data weights /2, 3/
    write (line, *) [1, 2], order(:2), maxval(order), (i, squared(1d0), weights*i, i = 1, 2)
    read (line, *) order, i
    y(8) = sum(order*x)*i
  end block
end subroutine

subroutine halve(a, *)
  double precision :: a(2)
  a = a/2
  return 1
end subroutine

subroutine multiply(it)
  type :: pair
    sequence
    double precision :: p, q
  end type
  type(pair) :: it
  it%p = it%p*it%q
end subroutine
