! One driver for each mode of harness.py. Each is handed the routines made of HEAD(N,X,M,Y).
module drivers
  implicit none
  integer :: n, m, calls
  double precision, allocatable :: x0(:), x(:), y(:), xd(:), yd(:), v(:)
  double precision, allocatable :: jacobian(:, :), residue(:)  ! the residue should be zero
contains
  ! Reads the sizes, the point, and which driver to run.
  integer function chosen()
    integer :: i
    read (*, *) chosen, calls, n, m
    allocate (x0(n), x(n), y(m), xd(n), yd(m), v(n), jacobian(m, n), residue(1))
    read (*, *) x0
    v = [(0.25d0 + mod(7*i, 13)/16d0, i = 1, n)]
    jacobian = 0; residue = 0
  end function

  subroutine report()
    open (97, file='result.txt')
    write (97, '(*(es40.25e4))') y
    write (97, '(*(es40.25e4))') x
    write (97, '(*(es40.25e4))') jacobian
    write (97, '(*(es40.25e4))') residue
  end subroutine

  subroutine original(head)
    external head
    integer :: i
    do i = 1, calls
      x = x0; y = 0; call head(n, x, m, y)
    end do
  end subroutine

  ! To be compiled in quadruple precision. An overflow, which may not reach Y, leaves a residue.
  subroutine differences(head)
    use ieee_exceptions
    external head
    double precision, parameter :: h = 2d0**(-36)
    integer :: i, side
    logical :: has_overflowed
    do i = 1, n
      do side = -1, 1, 2
        x = x0; x(i) = x(i) + side*h; y = 0; call head(n, x, m, y)
        jacobian(:, i) = jacobian(:, i) + side*y/(2*h)
      end do
    end do
    call original(head)
    call ieee_get_flag(ieee_overflow, has_overflowed)
    if (has_overflowed) residue = huge(1.0)
  end subroutine

  subroutine tangent(headtl)
    external headtl
    integer :: i
    do i = 1, n
      x = x0; y = 0; xd = 0; xd(i) = 1; yd = 7
      call headtl(n, x, m, y, xd, yd)
      xd(i) = xd(i) - 1
      jacobian(:, i) = yd; residue = residue + sum(abs(xd))
    end do
  end subroutine

  subroutine cotangent(headcl)
    external headcl
    integer :: j
    do j = 1, m
      x = x0; y = 0; xd = v; yd = 0; yd(j) = 1
      call headcl(n, x, m, y, xd, yd)
      jacobian(j, :) = xd - v; residue = residue + sum(abs(yd))
    end do
  end subroutine

  subroutine vector(headtv)
    external headtv
    double precision :: xv(n, n), yv(n, m)
    xv = identity(n); x = x0; y = 0; yv = 7
    call headtv(n, x, m, y, xv, yv, n)
    jacobian = transpose(yv); residue = sum(abs(xv - identity(n)))
  end subroutine

  subroutine covector(headcv)
    external headcv
    double precision :: xv(m, n), yv(m, m)
    xv = 1; x = x0; y = 0; yv = identity(m)
    call headcv(n, x, m, y, xv, yv, m)
    jacobian = xv - 1; residue = sum(abs(yv))
  end subroutine

  subroutine split(headfw, headbw)
    external headfw, headbw
    integer :: j
    x = x0; y = 0; call headfw(n, x, m, y)
    do j = 1, 2*m
      xd = v; yd = 0; yd(mod(j, m) + 1) = 1
      call headbw(n, x, m, y, xd, yd)
      jacobian(mod(j, m) + 1, :) = xd - v; residue = residue + sum(abs(yd))
    end do
  end subroutine

  subroutine reuse(headts, headtf)
    external headts, headtf
    integer :: i
    x = x0; y = 0; call headts(n, x, m, y)
    do i = 1, n
      xd = 0; xd(i) = 1; yd = 7
      call headtf(n, x, m, y, xd, yd)
      xd(i) = xd(i) - 1
      jacobian(:, i) = yd; residue = residue + sum(abs(xd))
    end do
  end subroutine

  ! For order D, column i of `jacobian` is the derivative along X(i) and D - 1 fixed directions.
  function directions(order, i)
    integer :: order, i, k
    double precision :: directions(order, n)
    do k = 2, order
      directions(k, :) = cshift(v, k - 2)
    end do
    directions(1, :) = 0; directions(1, i) = 1
  end function

  subroutine mixed_differences(head, order, h)
    external head
    integer :: order, i, k, corner
    double precision :: h, sides(order)
    do i = 1, n
      do corner = 0, 2**order - 1
        sides = [(merge(1, -1, btest(corner, k)), k = 0, order - 1)]
        x = x0 + h*matmul(sides, directions(order, i)); y = 0; call head(n, x, m, y)
        jacobian(:, i) = jacobian(:, i) + product(sides)*y/(2*h)**order
      end do
    end do
    call original(head)
  end subroutine

  subroutine differences2(head)
    external head
    call mixed_differences(head, 2, 2d0**(-28))
  end subroutine

  subroutine differences4(head)
    external head
    call mixed_differences(head, 4, 2d0**(-19))
  end subroutine

  subroutine of_order(head, order)
    external head
    integer :: order, i, k
    double precision :: xv(2**order - 1, n), yv(2**order - 1, m)
    do i = 1, n
      xv = 0; xv([(2**k, k = 0, order - 1)], :) = directions(order, i)
      x = x0; y = 0; yv = 7; call head(n, x, m, y, xv, yv)
      jacobian(:, i) = yv(2**order - 1, :)
    end do
  end subroutine

  subroutine order2(headt2)
    external headt2
    call of_order(headt2, 2)
  end subroutine

  subroutine order4(headt4)
    external headt4
    call of_order(headt4, 4)
  end subroutine

  subroutine hessian(headc2)
    external headc2
    double precision :: xt(n), yt(m), xct(n), yct(m)
    integer :: j
    do j = 1, m
      x = x0; y = 0; xt = v; yt = 7; xd = 0; yd = 0; yd(j) = 1; xct = v; yct = 0
      call headc2(n, x, m, y, xt, yt, xd, yd, xct, yct)
      jacobian(j, :) = xct - v
      residue = residue + sum(abs(yd) + abs(yct)) + abs(sum(xd*v) - yt(j))/(1 + abs(yt(j)))
    end do
  end subroutine

  function identity(size)
    integer :: size, i, j
    double precision :: identity(size, size)
    identity = reshape([((merge(1, 0, i == j), i = 1, size), j = 1, size)], [size, size])
  end function
end module
