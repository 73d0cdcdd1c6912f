! A time loop that allocates, grows an array and swaps pointers.
! N=3 M=2
module steps_state
  implicit none
  type :: history
    double precision, allocatable :: kept(:)
  end type
  double precision, pointer :: now(:), next(:)
contains
  subroutine advance(rate, past)
    double precision, intent(in) :: rate
    type(history), intent(inout) :: past
    double precision, allocatable :: flux(:)
    double precision, pointer :: spare(:)
    flux = sin(now)*cshift(now, 1)
    next = now - 0.1d0*rate*flux
    spare => now; now => next; next => spare
    past%kept = [past%kept, sum(flux)]
  end subroutine
end module

subroutine steps(n, x, m, y)
  use steps_state
  implicit none
  integer :: n, m, step
  double precision :: x(n), y(m)
  type(history) :: past
  allocate (now(n), next(n), past%kept(0))
  now = x
  do step = 1, 9
    call advance(x(1), past)
  end do
  y = [product(now), sum(past%kept**2)]
  deallocate (now, next)
end subroutine
