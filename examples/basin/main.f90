program main
  use fields
  use costcl_mod
  implicit none
  type(field) :: f
  real(8) :: j, hb(3) = 0, rateb = 0, jb = 1
  f = field([1, 2, 3], 0)
  call costcl(f, j, hb, rateb, jb)
  print '(5f8.2)', j, hb, rateb
end program
