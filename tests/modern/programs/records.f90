! Derived types: arrays of them, defaults, constants, sections of components, results and operators
! N=6 M=9
module records_types
  implicit none
  integer, parameter :: dp = kind(1d0)
  type :: point
    real(dp) :: x = 0.5_dp, v(2) = [1, 2]
    integer :: id = 0
  end type
  type :: cloud
    type(point), allocatable :: points(:)
    type(point) :: ends(2)
    real(dp), allocatable :: scale
    character(:), allocatable :: name
  end type
  type :: dual
    real(dp) :: value, slope
  end type
  type :: tree
    real(dp) :: weight
    type(tree), allocatable :: left, right
  end type
  type(point), parameter :: origin = point(0.25_dp, 3, 1)
  type(cloud), save :: sky
  interface operator(*)
    module procedure times
  end interface
  interface operator(-)
    module procedure negative
  end interface
  interface assignment(=)
    module procedure from_real
  end interface
  interface dual
    module procedure constant
  end interface
contains
  elemental type(dual) function times(a, b)
    type(dual), intent(in) :: a, b
    times = dual(a%value*b%value, a%value*b%slope + a%slope*b%value)
  end function
  elemental type(dual) function negative(a)
    type(dual), intent(in) :: a
    negative = dual(-a%value, -a%slope)
  end function
  elemental subroutine from_real(a, r)
    type(dual), intent(out) :: a
    real(dp), intent(in) :: r
    a%value = r; a%slope = 1
  end subroutine
  type(dual) function constant(r)
    real(dp), intent(in) :: r
    constant%value = r; constant%slope = 0
  end function
  subroutine drift(p, dt)
    type(point), intent(inout) :: p(:)
    real(dp), value :: dt
    dt = dt/2
    p%x = p%x + dt*p%v(1)*p(size(p):1:-1)%v(2)
  end subroutine
  function spread_out(x) result(c)
    real(dp), intent(in) :: x(:)
    type(cloud) :: c
    integer :: i
    c%points = [(point(x(i), [x(i)**2, x(1)], i), i = 1, size(x))]
    c%scale = x(2); c%name = 'wide'
  end function
  function mirrored(p) result(q)
    type(point), intent(in) :: p(:)
    type(point) :: q(size(p))
    q = p(size(p):1:-1)
    q%x = q%x**2
  end function
  real(dp) function changed(p)
    type(point), value :: p
    p%x = p%x*p%v(1)
    changed = p%x
  end function
  recursive subroutine grow(t, w)
    type(tree), allocatable, intent(inout) :: t
    real(dp), intent(in) :: w
    if (.not. allocated(t)) then
      allocate (t)
      t%weight = w
    else if (w < t%weight) then
      call grow(t%left, w)
    else
      call grow(t%right, w)
    end if
  end subroutine
  recursive real(dp) function weighed(t) result(s)
    type(tree), intent(in), optional :: t
    s = 1
    if (present(t)) s = t%weight*weighed(t%left) + sin(weighed(t%right))
  end function
end module

subroutine records(n, x, m, y)
  use records_types
  implicit none
  integer, intent(in) :: n, m
  real(dp), intent(in) :: x(n)
  real(dp), intent(out) :: y(m)
  type :: pair
    type(cloud) :: first, second
  end type
  type(point) :: p(n), q
  type(pair) :: both
  type(cloud), allocatable :: many(:)
  type(dual) :: d(3), e
  type(tree), allocatable :: root
  integer :: i

  p%x = x; p(2:)%v(2) = x(:n - 1)
  call drift(p, x(1)); call drift(p(::2), x(2))
  q = origin
  y(1) = sum(p%x**2)*q%v(2) + changed(p(3))*p(3)%x*origin%x
  sky = spread_out(x(:4))
  call drift(sky%points, sky%scale); call drift(sky%ends, x(5))
  y(2) = sum(sky%points%x*sky%points%v(1)) + sky%ends(2)%x*len(sky%name)
  both = pair(sky, spread_out(x(4:)))
  both%first = both%second
  both%second%points = mirrored(sky%points)
  y(3) = sum(both%first%points%x)*both%second%points(4)%x*size(both%second%points)
  many = [both%first, both%second]
  many = [many, sky]
  many(1:2) = many(2:3)
  y(4) = sum([(many(i)%points(2)%x*many(i)%scale*i, i = 1, 3)])
  d = x(:3); e = dual(x(4))
  d = d*e*(-d(3:1:-1))
  e = e*e
  y(5) = sum(d%slope*d%value)*e%value
  associate (far => many(2)%points(2:), twice => 2*sky%points%x, one => p(2))
    far%x = far%x*twice(:3)
    sky%points%x = 0
    one%v = twice(:2)
    y(6) = sum(many(2)%points%x*twice) + p(2)%v(2)**2
  end associate
  where (p%x > 1.5_dp) p = point(x(6))
  p([1, 2]) = p([2, 1])
  y(7) = sum(p%x*p%v(2)*x)
  do i = 1, n
    call grow(root, x(i))
  end do
  y(8) = weighed(root)
  call move_alloc(many(3)%points, sky%points)
  y(9) = sky%points(1)%x*merge(1, 2, allocated(many(3)%points))
end subroutine
