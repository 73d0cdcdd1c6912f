! Lists, pointers to components and module targets, pointer dummies and procedure pointers
! N=5 M=8
module pointers_store
  implicit none
  integer, parameter :: dp = kind(1d0)
  type :: node
    real(dp) :: value
    type(node), pointer :: next => null()
  end type
  type :: body
    real(dp) :: mass, at(2)
    procedure(law), pointer, nopass :: force => null()
    procedure(own_law), pointer :: energy => null()
  end type
  type :: handle
    real(dp), pointer :: to(:)
  end type
  abstract interface
    real(dp) function law(r)
      import
      real(dp), intent(in) :: r
    end function
    real(dp) function own_law(self)
      import
      class(body), intent(in) :: self
    end function
  end interface
  real(dp), target :: field(0:4, 2)
  real(dp), allocatable, target :: pool(:)
  procedure(law), pointer :: chosen => null()
contains
  real(dp) function spring(r)
    real(dp), intent(in) :: r
    spring = -r*field(1, 1)
  end function
  real(dp) function gravity(r)
    real(dp), intent(in) :: r
    gravity = 1/r**2
  end function
  real(dp) function kinetic(self)
    class(body), intent(in) :: self
    kinetic = self%mass*sum(self%at**2)
  end function
  real(dp) function twice(f, r, g)
    procedure(law) :: f
    procedure(law), optional :: g
    real(dp), intent(in) :: r
    twice = f(f(r))
    if (present(g)) twice = g(twice)
  end function
  subroutine push(list, v)
    type(node), pointer, intent(inout) :: list
    real(dp), intent(in) :: v
    type(node), pointer :: new
    allocate (new)
    new = node(v, list)
    list => new
  end subroutine
  recursive real(dp) function horner(list, t) result(s)
    type(node), pointer, intent(in) :: list
    real(dp), intent(in) :: t
    s = 0
    if (associated(list)) s = list%value + t*horner(list%next, t)
  end function
  subroutine aim(p, k)
    real(dp), pointer, intent(out) :: p(:)
    integer, intent(in) :: k
    p(1:) => field(:, k)
  end subroutine
  subroutine square(a)
    real(dp), intent(inout) :: a(3)
    a = a*a(3:1:-1)
  end subroutine
  subroutine add(a, b)
    real(dp), target :: a(:), b(:)
    integer :: i
    do i = 1, size(a)
      a(i) = a(i) + cos(b(i))
    end do
  end subroutine
end module

subroutine pointers(n, x, m, y)
  use pointers_store
  implicit none
  integer, intent(in) :: n, m
  real(dp), intent(in), target :: x(n)
  real(dp), intent(out), target :: y(m)
  type(node), pointer :: list, this
  type(body), target :: bodies(3)
  type(body), pointer :: heavy
  type(handle) :: handles(2), copy
  real(dp), pointer :: p(:), q(:), last
  integer :: i

  nullify (list)
  do i = 1, n
    call push(list, x(i))
  end do
  this => list
  do while (associated(this%next))
    this%next%value = this%next%value*this%value
    this => this%next
  end do
  y(1) = horner(list, x(1))
  do while (associated(list))
    this => list%next
    deallocate (list)
    list => this
  end do
  field(:, 1) = x; field(:, 2) = 2
  call aim(p, 1); call aim(q, 2)
  q = q*p(n:1:-1)
  y(2) = sum(field(:, 2)*p)
  bodies%mass = x(:3); bodies%at(1) = x(3:); bodies%at(2) = 1
  p => bodies%mass
  heavy => bodies(2)
  call square(p)
  heavy%at = heavy%at*p(3)
  heavy%energy => kinetic; heavy%force => spring
  bodies(1)%force => gravity
  y(3) = heavy%energy() + bodies(1)%force(bodies(2)%force(x(4)))
  chosen => bodies(1)%force
  y(4) = twice(chosen, x(2)) + twice(spring, x(3), gravity)
  if (associated(chosen, gravity)) chosen => spring
  y(5) = chosen(x(5))
  pool = [x, x**2]
  handles(1)%to => pool(2:8:2); handles(2)%to => pool(4:)
  copy = handles(1)
  copy%to = copy%to*handles(2)%to(:4)
  call add(pool(2:), pool(:9))
  y(6) = sum(sin(pool))
  p => x(2:4); last => y(7)
  last = product(p)
  p => p(2:)
  y(8) = p(1)*merge(2, 3, associated(p, x(3:4)))*y(7)
end subroutine
