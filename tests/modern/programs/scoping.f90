! Modules, renames, generics, enumerations, internal procedures, BLOCK, SAVE and strings
! N=4 M=8
module scoping_kinds
  use, intrinsic :: iso_fortran_env, only: real64, int64
  implicit none
  integer, parameter :: wp = real64, ik = selected_int_kind(12)
  real(wp), parameter :: pi = 4*atan(1.0_wp), weights(0:2) = [1, 4, 1]/6.0_wp
  real(wp), parameter :: eye(2, 2) = reshape([1, 0, 0, 1], [2, 2]), total = sum(weights)
  integer, parameter :: squares(*) = [1, 4, 9], count3 = size(squares)
  character(*), parameter :: labels(2) = [character(5) :: 'one', 'three']
  enum, bind(c)
    enumerator :: red = 1, green, blue
  end enum
end module

module scoping_state
  use scoping_kinds, rk => wp
  implicit none
  private
  public :: rk, remember, recall, norm, level, operator(.dot.), sqrt, describe
  real(rk), private :: store(3) = 0
  real(rk), protected :: level
  real(rk) :: shared(2)
  common /scoping_block/ shared
  interface norm
    module procedure norm_0, norm_1
    pure function norm_outside(a) result(s)
      import
      real(rk), intent(in) :: a(:, :)
      real(rk) :: s
    end function
  end interface
  interface operator(.dot.)
    procedure inner
  end interface
  interface sqrt
    module procedure sqrt_of_pair
  end interface
contains
  subroutine remember(v)
    real(rk), intent(in) :: v(3)
    store = v*weights; level = sum(v); shared = v(:2)
  end subroutine
  real(rk) function recall(k)
    integer, intent(in) :: k
    recall = store(k)*weights(k - 1)*squares(k) + shared(2)
  end function
  elemental real(rk) function norm_0(a)
    real(rk), intent(in) :: a
    norm_0 = a*a
  end function
  real(rk) function norm_1(a)
    real(rk), intent(in) :: a(:)
    norm_1 = sqrt(a .dot. a)
  end function
  pure real(rk) function inner(a, b)
    real(rk), intent(in) :: a(:), b(:)
    inner = dot_product(a, b)
  end function
  real(rk) function sqrt_of_pair(a, b)
    real(rk), intent(in) :: a, b
    sqrt_of_pair = sqrt(a*b)
  end function
  function describe(k) result(text)
    integer, intent(in) :: k
    character(:), allocatable :: text
    text = trim(labels(k))
    text = text//'!'
  end function
end module

pure function norm_outside(a) result(s)
  use scoping_kinds
  real(wp), intent(in) :: a(:, :)
  real(wp) :: s
  s = sum(matmul(a, eye)**2)*total
end function

subroutine scoping_apply(f, t, s)
  external f
  double precision f, t, s
  s = f(t) + f(2*t)
end

subroutine scoping(n, x, m, y)
  use scoping_state, only: rk, keep => remember, recall, norm, level, operator(.dot.), sqrt, describe
  use scoping_kinds, only: pi, green, count3, ik
  implicit none
  integer, intent(in) :: n, m
  real(rk), intent(in) :: x(n)
  real(rk), intent(out) :: y(m)
  real(rk) :: work(n, 2), scale, area, r, pair(2)
  character(len=:), allocatable :: word
  character(8) :: digits
  integer(ik) :: big
  integer :: i, k
  common /scoping_block/ pair
  area(r) = pi*r**2

  call keep(x(2:))
  y(1) = recall(green)*level + recall(count3)*pair(1)
  work(:, 1) = x; work(:, 2) = x**2
  y(2) = norm(x) + norm(x(1)) + norm(work(:2, :)) + (x .dot. work(:, 2))
  y(3) = sqrt(x(1), x(2)) + sqrt(x(3)) + area(x(4))
  scale = x(1)
  call scoping_apply(scaled, x(2), y(4))
  y(5) = descend(3, x(3))
  y(6) = 0
  outer: do i = 1, n
    block
      real(rk) :: part(i), scale
      real(rk), allocatable :: more(:)
      part = x(:i); scale = 2
      more = part*scale
      if (i == 2) cycle outer
      if (i == 4) exit outer
      y(6) = y(6) + product(more)
    end block
  end do outer
  word = describe(2)
  write (digits, '(i0)') len(word)
  read (digits, *) k
  big = 2_ik**40
  select case (word(1:3))
  case ('thr'); y(7) = k*x(1)*real(big/2_ik**39, rk)
  case default; y(7) = 0
  end select
  call tally(x(1), .true.); call tally(x(2), .false.); call tally(x(3), .false.)
contains
  real(rk) function scaled(t)
    real(rk), intent(in) :: t
    scale = scale*t
    scaled = scale*work(2, 2)
  end function
  recursive function descend(depth, t) result(s)
    integer, intent(in) :: depth
    real(rk), intent(in) :: t
    real(rk) :: s, local(depth + 1)
    local = t*work(depth + 1, 1)
    s = sum(local)
    if (depth > 0) s = s*descend(depth - 1, sin(t)) + sum(local**2)
  end function
  subroutine tally(v, is_first)
    real(rk), intent(in) :: v
    logical, intent(in) :: is_first
    real(rk), allocatable, save :: seen(:)
    if (is_first) seen = [real(rk) ::]
    seen = [seen, v]
    y(8) = product(seen)
  end subroutine
end subroutine
