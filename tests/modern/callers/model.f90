module shapes
  implicit none
  private
  public :: dp, cell, grid, solid, ball, fill, total, step, hook, doubled, old, new, view, store
  integer, parameter :: dp = kind(1d0)
  type :: cell
    real(dp), allocatable :: v(:)
    real(dp) :: w = 2
    real(dp), private :: secret = 3
  end type
  type :: grid
    integer :: n
    type(cell), allocatable :: cells(:)
    real(dp), allocatable :: sums(:)
  end type
  type :: solid
    real(dp) :: r
  contains
    procedure :: volume => cube
  end type
  type, extends(solid) :: ball
    real(dp) :: k
  contains
    procedure :: volume => round
  end type
  real(dp), pointer :: old(:) => null(), new(:) => null(), view(:) => null()
  real(dp), target :: store(2, 3)
  real(dp), protected, public :: latest = 0
  integer :: calls = 0
  procedure(doubled), pointer :: hook => null()
contains
  real(dp) function doubled(t)
    real(dp), intent(in) :: t
    doubled = 2*t*t
  end function
  real(dp) function cube(self)
    class(solid), intent(in) :: self
    cube = self%r**3
  end function
  real(dp) function round(self)
    class(ball), intent(in) :: self
    round = self%k*self%r**3
  end function
  subroutine fill(g, scale, shift)
    type(grid), intent(inout) :: g
    real(dp), value :: scale
    real(dp), intent(in), optional :: shift(:)
    integer :: i
    g%sums = [(scale*g%cells(i)%w*sum(g%cells(i)%v**2)*g%cells(i)%secret, i = 1, g%n)]
    if (present(shift)) g%sums = g%sums*shift
    calls = calls + 1
    latest = calls
  end subroutine
  function total(s, a) result(t)
    class(solid), intent(in) :: s
    real(dp), intent(in) :: a(0:, :)
    real(dp) :: t(size(a, 2))
    t = s%volume()*a(0, :)*a(1, :)
  end function
  subroutine step(rate, j)
    real(dp), intent(in) :: rate
    real(dp), intent(out) :: j
    real(dp), pointer :: spare(:)
    new = old*rate + view
    spare => old; old => new; new => spare
    store = store*hook(rate)
    j = sum(old) + view(1)
  end subroutine
end module

subroutine outside(a, b)
  double precision, intent(in) :: a(:)
  double precision, allocatable, intent(out) :: b(:)
  b = a(2:)*a(1)
end subroutine

module weighing
  double precision, allocatable :: weights(:)
contains
  subroutine weigh(a, b, by, label)
    double precision :: a(2), b
    double precision, optional :: by
    character(*), optional :: label
    b = sum(a*weights)*by
    if (present(label)) b = b*len(label)
  end subroutine
end module

! No head uses this module.
module more_shapes
  use shapes
  type, extends(solid) :: plate
  contains
    procedure :: volume => flat
  end type
contains
  real(dp) function flat(self)
    class(plate), intent(in) :: self
    flat = self%r**2
  end function
end module
