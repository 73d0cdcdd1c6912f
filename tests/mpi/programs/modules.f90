! Requests and buffers in modules, allocatable and of assumed shape.
! N=4 M=3
! RANKS=3
module exchange
  use mpi
  implicit none
  integer, parameter :: wp = kind(1d0), item = MPI_DOUBLE_PRECISION
  integer :: comm, next, last, requests(2), statuses(MPI_STATUS_SIZE, 2)
  real(wp) :: edge(2), halo(2)
  real(wp), allocatable :: inbox(:)
contains
  subroutine connect()
    integer :: me, ranks, ierr
    comm = MPI_COMM_WORLD
    call mpi_comm_rank(comm, me, ierr)
    call mpi_comm_size(comm, ranks, ierr)
    next = modulo(me + 1, ranks)
    last = modulo(me - 1, ranks)
  end subroutine

  subroutine post(outgoing, incoming)
    real(wp), intent(in) :: outgoing(:)
    real(wp), intent(inout) :: incoming(:)
    integer :: ierr
    call mpi_irecv(incoming, size(incoming), item, last, 1, comm, requests(1), ierr)
    call mpi_isend(outgoing, size(outgoing), item, next, 1, comm, requests(2), ierr)
  end subroutine

  subroutine finish()
    integer :: ierr
    call mpi_waitall(2, requests, statuses, ierr)
  end subroutine

  real(wp) function total(values)
    use mpi, only: mpi_allreduce, add => MPI_SUM
    real(wp), intent(in) :: values(:)
    integer :: ierr
    total = sum(values)
    call mpi_allreduce(MPI_IN_PLACE, total, 1, op=add, datatype=item, comm=comm, ierror=ierr)
  end function
end module

subroutine modules(n, x, m, y)
  use exchange, only: wp, connect, post, finish, total, edge, halo, inbox, next, last
  implicit none
  include 'mpif.h'
  integer :: n, m, step, ierr
  real(wp) :: x(n), y(m)
  real(wp), allocatable :: u(:, :), work(:)
  call connect
  edge = x(1:2)*x(3:4)
  call post(edge, halo)
  call finish
  y(1) = product(halo)
  allocate (u(2, 0:2), inbox(2))
  u(:, 1:2) = reshape(x, [2, 2])
  do step = 1, 3
    call post(u(:, 2), u(:, 0))
    allocate (work(50000*step))
    work = u(1, 1)
    u(:, 1) = u(:, 1) + 0.1_wp*sin(work(7)*u(:, 2))
    deallocate (work)
    call finish
    u(:, 2) = u(:, 2)*cos(u(:, 0)) + u(:, 1)/total(u(1, 1:)**2)
  end do
  y(2) = sum(u(:, 2)**2)
  call mpi_sendrecv(u(1, 1:), 2, MPI_REAL8, last, 2, inbox, 2, MPI_REAL8, next, 2, &
                    MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr)
  y(3) = inbox(1)*inbox(2)
  deallocate (inbox)
end subroutine
