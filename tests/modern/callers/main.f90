program main
  use shapes
  use filltl_mod
  use fillcl_mod
  use filltv_mod
  use fillfw_mod
  use totalcl_mod
  use stepcl_mod
  use outsidecl_mod
  use more_shapes
  use weighing
  use weightl_mod
  implicit none
  type(grid) :: g, gd, gv(2)
  type(ball) :: b, bb
  type(plate) :: pb
  real(dp) :: a(4, 2), ab(2, 2), t(2), tb(2), sums(2), scaleb, shiftb(2), j, jb, rateb, oldb(3)
  real(dp), allocatable :: out(:), outb(:)
  real(dp), pointer :: first(:)

  g%n = 2
  allocate (g%cells(2))
  g%cells(1)%v = [1, 2]; g%cells(2)%v = [3]
  gd = g
  gd%cells(1)%v = [1, 0]; gd%cells(2)%v = 0; gd%cells%w = [0, 1]
  sums = 7
  call filltl(g, 0.5_dp, gttl=gd, g_sumsttl=sums)
  call expect('whole, in', [g%sums, sums], [15.0_dp, 27.0_dp, 21.0_dp, 40.5_dp])
  gv = gd
  gv(1)%sums = [0, 0]; gv(2)%sums = [0, 0]; gv(2)%cells%w = 0
  call filltv(g, 0.5_dp, gttl=gv, ndir=2)
  call expect('rows', [gv(1)%sums, gv(2)%sums], [21.0_dp, 40.5_dp, 21.0_dp, 27.0_dp])
  sums = [1, 0]; scaleb = 1; shiftb = 0
  call fillcl(g, 0.5_dp, [2.0_dp, 1.0_dp], sums, scaleb, shiftb)
  call expect('optional', [scaleb, shiftb, sums], real([61, 15, 0, 0, 0], dp))
  call fillfw(g, 1.0_dp)
  sums = [0, 1]; scaleb = 0
  call fillbw(g, 1.0_dp, g_sumsccl=sums, scaleccl=scaleb)
  call fill(g, 1.0_dp)
  call expect('one state', [scaleb, latest], [54.0_dp, 5.0_dp])

  b = ball(2, 3); bb = ball(0, 0); a = reshape([1, 0, 2, 0, 3, 0, 4, 0], [4, 2]); ab = 0; tb = [1, 0]
  call totalcl(b, a(::2, :), t, bb, ab, tb)
  call expect('class', [t, bb%r, bb%k, ab], real([48, 288, 72, 16, 48, 24, 0, 0], dp))
  pb = plate(0); tb = [1, 0]
  call totalcl(plate(2), a(::2, :), t, pb, ab, tb)
  call expect('a type that the head does not use', [t(1), pb%r], [8.0_dp, 8.0_dp])

  weights = [1, 2]
  call weightl([1.0_dp, 3.0_dp], j, 2.0_dp, 'abc', jb, 1.0_dp)
  call expect('constants', [j, jb], [42.0_dp, 21.0_dp])

  allocate (old(3), new(3))
  old = [1, 2, 3]; store = 1; view => store(2, :); hook => doubled; first => old
  rateb = 0; jb = 1; oldb = 0
  call stepcl(2.0_dp, j, rateb, jb, oldb)
  call expect('pointers', [j, rateb, oldb, old, view(3)], real([23, 14, 2, 2, 2, 3, 5, 7, 8], dp))
  if (.not. associated(new, first)) error stop 'swap'
  deallocate (old, new)

  outb = [1, 1]; oldb = 0
  call outsidecl([2.0_dp, 3.0_dp, 4.0_dp], out, oldb, outb)
  call expect('external', [out, oldb], real([6, 8, 7, 2, 2], dp))
  print *, 'done'
contains
  subroutine expect(what, found, wanted)
    character(*), intent(in) :: what
    real(dp), intent(in) :: found(:), wanted(:)
    if (all(abs(found - wanted) < 1e-12_dp)) return
    write (0, *) found
    error stop what
  end subroutine
end program
