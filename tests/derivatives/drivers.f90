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
end module
