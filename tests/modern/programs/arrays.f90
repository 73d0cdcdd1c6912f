! The array intrinsics, constructors, masks and FORALL, with sizes that only the run knows
! N=6 M=14
module arrays_tools
  implicit none
  integer, parameter :: dp = kind(1d0)
contains
  pure function outer(a, b) result(c)
    real(dp), intent(in) :: a(:), b(0:)
    real(dp) :: c(size(a), 0:ubound(b, 1))
    c = spread(a, 2, size(b))*spread(b, 1, size(a))
  end function
  pure integer function half(n)
    integer, intent(in) :: n
    half = n/2
  end function
  function halved(a, n) result(b)
    integer, intent(in) :: n
    real(dp), intent(in) :: a(2, half(n))
    real(dp) :: b(half(n)), spare(half(n) + 1)
    spare(2:) = a(1, :)*a(2, :)
    b = spare(2:)
  end function
  subroutine along(a, k, s, shift)
    real(dp), intent(in) :: a(:, :)
    integer, intent(in) :: k
    integer, intent(in), optional :: shift
    real(dp), intent(out) :: s
    s = sum(sum(a, dim=k)**2) + sum(cshift(a, 1, k)*a**2) + size(a, k)*sum(spread(a(:, 1), k, 2)**3)
    if (present(shift)) s = s + sum(eoshift(a, shift, a(1, 1), k)*a)
  end subroutine
  elemental subroutine swap(a, b)
    real(dp), intent(inout) :: a, b
    real(dp) :: t
    t = a; a = b; b = t
  end subroutine
  elemental function blend(a, b, w) result(c)
    real(dp), intent(in) :: a, b
    real(dp), intent(in), optional :: w
    real(dp) :: c
    c = a*b
    if (present(w)) c = c*w
  end function
  recursive subroutine sorted(a)
    real(dp), intent(inout) :: a(:)
    real(dp), allocatable :: low(:), high(:)
    if (size(a) < 2) return
    low = pack(a(2:), a(2:) < a(1)); high = pack(a(2:), a(2:) >= a(1))
    call sorted(low); call sorted(high)
    a = [low, a(1), high]
  end subroutine
end module

subroutine arrays(n, x, m, y)
  use arrays_tools
  implicit none
  integer, intent(in) :: n, m
  real(dp), intent(in) :: x(n)
  real(dp), intent(out) :: y(m)
  real(dp) :: a(n, n), v(n), c(2, 3, 2), s
  real(dp), allocatable :: w(:), b(:, :), none(:)
  complex(dp) :: z(3)
  logical :: big(n, n)
  integer :: i, j, at(2), order(n)

  a = outer(x, sin(x))
  y(1) = sum(matmul(transpose(a(:, :3)), x)**2) + sum(halved(x, n)**2)
  call along(a(:3, :), 1, y(2), shift=-1); call along(a(2:, ::2), 2, s)
  y(2) = y(2) + s
  w = [((x(i)*x(j), j = 1, i), i = 1, n, 2), x(:2), 1.5_dp]
  y(3) = sum(w*[(i, i = 1, size(w))]) + sum([(x(i:i + 1)**2, i = 1, 3)])
  big = a > 0.8_dp
  at = minloc(a, mask=big)
  order = maxloc(a, dim=1)
  y(4) = a(at(1), at(2))*x(order(2)) + x(findloc(x > 1, .true., 1, back=.true.)) + maxval(a, big)
  y(5) = sum(product(a, 2, big)*count(big, 1)) + sum(minval(a, 1), any(big, 1)) + norm2(a)
  v = x
  call sorted(v)
  y(6) = sum(v*[(i**2, i = 1, n)])
  call swap(v(:3), a(2, 4:))
  y(7) = sum(blend(v, a(2, :)) + blend(v, x(1), x))
  c = reshape(x, shape(c), pad=v(:2), order=[3, 1, 2])
  y(8) = sum(c(:, :, 1)**2*c(:, :, 2)) + sum(pack(c, c > 1, [v, v])*[x, x])
  forall (i = 1:n)
    forall (j = 1:i - 1) a(i, j) = a(j, i)*a(i, j)
    where (a(:, i) > 0.7_dp)
      a(:, i) = a(i, :)**2
    elsewhere
      a(:, i) = v(i)
    end where
    v(i) = sum(a(:, i))*v(n + 1 - i)
  end forall
  y(9) = sum(a*outer(v, x))/100
  forall (i = 1:n, v(i) > 3) a(i, :) = a(n + 1 - i, :)*v(i)
  y(10) = sum(sin(a/10))
  allocate (b(-1:1, 2:3), mold=1.0_dp)
  b(:, :) = reshape(x, [3, 2])
  where (b > 1) b = b(1:-1:-1, :)*2
  allocate (none(0))
  y(11) = sum(b(-1, :))*sum(lbound(b)*ubound(b)) + sum(none) + product(none)*size(none)
  z = cmplx(x(:3), x(4:), dp)
  y(12) = real(dot_product(z, z*z)) + sum(aimag(conjg(z)*exp(z))) + sum(abs(z))
  do concurrent (i = 1:3, j = 1:2, i /= j)
    block
      real(dp) :: t
      t = x(i)*x(j)
      b(i - 2, j + 1) = t*t
    end block
  end do
  y(13) = sum(max(b, 1.0_dp, spread(x(:3), 2, 2))*sign(b, b - 1)) + sum(unpack(x, b > 1, 0.0_dp)*b)
  w = w(size(w):1:-2)
  w = w(:3)
  y(14) = sum(atan2(y=w, x=x(:3))*merge(w, x(4:), w > 1))
end subroutine
