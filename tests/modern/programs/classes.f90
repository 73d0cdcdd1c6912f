! Extension: generic and operator bindings, polymorphic arrays and results, composites, FINAL
! N=5 M=7
module classes_base
  implicit none
  private
  public :: dp, term, ledger, guard
  integer, parameter :: dp = kind(1d0)
  real(dp) :: ledger
  type, abstract :: term
    real(dp) :: factor = 1
  contains
    procedure(evaluation), deferred :: at
    procedure, private :: scale_by, scale_by_two
    procedure, pass(self) :: applied
    procedure, nopass :: unit
    procedure :: samples
    generic :: scale => scale_by, scale_by_two
    generic :: operator(.of.) => applied
  end type
  abstract interface
    recursive real(dp) function evaluation(self, t)
      import
      class(term), intent(in) :: self
      real(dp), intent(in) :: t
    end function
  end interface
  type :: guard
    private
    real(dp), allocatable :: held(:)
  contains
    procedure :: hold
    final :: release
  end type
contains
  subroutine scale_by(self, s)
    class(term), intent(inout) :: self
    real(dp), intent(in) :: s
    self%factor = self%factor*s
  end subroutine
  subroutine scale_by_two(self, s, t)
    class(term), intent(inout) :: self
    real(dp), intent(in) :: s, t
    call self%scale(s + t)
  end subroutine
  real(dp) function applied(t, self)
    real(dp), intent(in) :: t
    class(term), intent(in) :: self
    applied = self%at(t)
  end function
  real(dp) function unit()
    unit = 0.5_dp
  end function
  function samples(self, t)
    class(term), intent(in) :: self
    real(dp), intent(in) :: t(:)
    real(dp), allocatable :: samples(:)
    integer :: i
    samples = [(self%at(t(i)), i = 1, size(t))]
  end function
  subroutine hold(self, v)
    class(guard), intent(inout) :: self
    real(dp), intent(in) :: v(:)
    self%held = v
  end subroutine
  subroutine release(self)
    type(guard), intent(inout) :: self
    if (allocated(self%held)) ledger = sin(ledger) + product(self%held)
  end subroutine
end module

module classes_terms
  use classes_base
  implicit none
  type, extends(term) :: power
    integer :: degree = 2
  contains
    procedure :: at => power_at
  end type
  type, extends(power) :: shifted
    real(dp), allocatable :: shifts(:)
  contains
    procedure :: at => shifted_at
    procedure :: samples => reversed
  end type
  type, extends(term) :: composed
    class(term), allocatable :: inner, outer
  contains
    procedure :: at => composed_at
  end type
contains
  recursive real(dp) function power_at(self, t)
    class(power), intent(in) :: self
    real(dp), intent(in) :: t
    power_at = self%factor*t**self%degree
  end function
  recursive real(dp) function shifted_at(self, t)
    class(shifted), intent(in) :: self
    real(dp), intent(in) :: t
    shifted_at = self%power%at(t + sum(self%shifts))
  end function
  function reversed(self, t)
    class(shifted), intent(in) :: self
    real(dp), intent(in) :: t(:)
    real(dp), allocatable :: reversed(:)
    reversed = self%factor*t(size(t):1:-1)
  end function
  recursive real(dp) function composed_at(self, t)
    class(composed), intent(in) :: self
    real(dp), intent(in) :: t
    composed_at = self%factor*sin(self%outer%at(self%inner%at(t)))
  end function
  function made(kind, s) result(new)
    integer, intent(in) :: kind
    real(dp), intent(in) :: s
    class(term), allocatable :: new
    if (kind == 1) allocate (new, source=power(s, 3))
    if (kind == 2) allocate (new, source=shifted(factor=s, shifts=[s, 0.1_dp]))
  end function
  real(dp) function summed(terms, t)
    class(power), intent(in) :: terms(:)
    real(dp), intent(in) :: t
    integer :: i
    summed = sum([(terms(i)%at(t*i), i = 1, size(terms))])
  end function
  subroutine scoped(v, g)
    real(dp), intent(in) :: v(:)
    type(guard), intent(out) :: g
    type(guard) :: local
    call local%hold(v); call g%hold(v(2:))
    if (v(1) > 0) return
    ledger = 0
  end subroutine
end module

subroutine classes(n, x, m, y)
  use classes_terms
  implicit none
  integer, intent(in) :: n, m
  real(dp), intent(in) :: x(n)
  real(dp), intent(out) :: y(m)
  class(term), allocatable :: a, b
  class(power), allocatable :: row(:)
  class(term), pointer :: any
  type(composed), target :: c
  type(shifted) :: fixed(2)
  type(guard), allocatable :: g
  integer :: k
  real(dp) :: kept(n)

  allocate (a, source=made(1, x(1)))
  allocate (b, source=made(2, x(2)))
  call a%scale(x(3)); call b%scale(x(4), t=x(5))
  y(1) = (x(2) .of. a)*b%at(x(1))*a%unit()
  kept = a%samples(x)
  y(2) = dot_product(kept, b%samples(x))
  allocate (c%inner, source=a)
  call move_alloc(b, c%outer)
  any => c
  call any%scale(x(5))
  y(3) = any%at(x(3)/2)
  allocate (shifted :: row(2))
  row%factor = x(:2)
  select type (row)
  class is (power)
    y(4) = 0
  class is (shifted)
    do k = 1, 2
      row(k)%shifts = x(k:k + 1)
      fixed(k) = row(k)
    end do
    y(4) = summed(row, x(5))
  end select
  y(5) = summed(fixed(2:1:-1), x(4)) + summed([power(x(1))], x(2))
  select type (it => c%inner)
  type is (shifted)
    y(6) = 0
  class default
    y(6) = it%factor*merge(2, 3, same_type_as(it, a) .and. .not. extends_type_of(it, c%outer))
  end select
  ledger = x(1)
  allocate (g)
  call scoped(x(:3), g); call scoped(x(3:), g)
  block
    type(guard) :: brief
    call brief%hold(x(4:))
  end block
  deallocate (g)
  y(7) = ledger
end subroutine
