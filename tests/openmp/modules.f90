! OpenMP among modules, allocatables, derived types and array syntax.
! N=7 M=9
module mesh
  implicit none
  type :: state
    double precision :: mass = 1, speed(2)
  end type
  double precision, allocatable :: field(:)
  double precision :: carried = 0.5d0
  !$omp threadprivate(carried)
contains
  pure double precision function energy(s)
    type(state), intent(in) :: s
    energy = s%mass*sum(s%speed**2)
  end function

  subroutine accumulate(a, total)
    double precision, intent(in) :: a
    double precision, intent(inout) :: total
    total = total + sin(a)*carried
  end subroutine

  ! Its directives are orphaned, and it allocates while the other threads do.
  subroutine smooth(u, v)
    double precision, intent(in) :: u(:)
    double precision, intent(out) :: v(:)
    double precision, allocatable :: near(:)
    integer :: i
    !$omp do schedule(dynamic)
    do i = 1, size(u)
      near = u(max(1, i - 1):min(size(u), i + 1))
      near = near(size(near):1:-1)*near
      v(i) = sum(near)
    end do
  end subroutine
end module

subroutine modules(n, x, m, y)
  !$ use omp_lib, only: me => omp_get_thread_num, omp_get_num_threads
  use mesh
  implicit none
  integer :: n, m, i, k
  double precision :: x(n), y(m), t, scale, total, v(n), w(n)
  double precision, allocatable :: bins(:), work(:)
  type(state) :: s, base, last

  allocate (field(n), bins(0:1))
  base = state(x(1), x(2:3))
  total = 0
  bins = x(4)
  !$omp parallel do private(s, t) firstprivate(base) &
  !$omp& reduction(+:total, bins) lastprivate(last)
  do i = 1, n
    s = base
    last = state(x(i), x(1))
    s%speed(1) = x(i)
    t = energy(s)
    field(i) = t
    call accumulate(t, total)
    bins(mod(i, 2)) = bins(mod(i, 2)) + t*x(i)
    block
      double precision :: own(2)
      own = [t, x(i)]
      total = total + product(own)
    end block
  end do
  y(1:3) = [total*energy(last), bins]

  carried = x(5)
  !$omp parallel default(private) shared(n, x, y, v, w, field) private(work, scale) &
  !$omp copyin(carried)
  call smooth(field, v)
  !$omp workshare
  w = v*x
  where (x > 1) w = w**2
  field = field(n:1:-1) + w
  y(4) = sum(field)
  !$omp end workshare
  k = 1
  !$ k = me() + 1
  if (k == 1) y(5:) = 0
  allocate (work(2))
  !$omp single
  scale = x(6)*y(4)/1000
  !$omp end single copyprivate(scale)
  !$omp do
  do i = 1, n
    work = x(i)*[scale, 2d0]
    t = 0
    call accumulate(work(2), t)
    !$omp atomic
    y(5) = y(5) + t
    !$omp atomic
    field(1) = field(1) + t*work(1)
  end do
  !$omp end do
  !$omp end parallel
  y(6) = field(1)

  !$omp parallel sections
  call part(7)
  !$omp section
  call part(8)
  !$omp end parallel sections
  call part(9)
  deallocate (field)
  !$omp parallel
  carried = 0.5d0
  !$omp end parallel
contains
  subroutine part(j)
    integer, intent(in) :: j
    double precision :: p
    integer :: l
    p = 1
    !$omp parallel do reduction(*:p)
    do l = 1, n
      p = p*cos(w(l)/(j*100))
    end do
    y(j) = p*field(j - 6)
  end subroutine
end subroutine
