! Water drains from a row of cells. The cost is the sum of the squares of what is left.
module basin
  use fields
  implicit none
  integer, private :: runs = 0
contains
  subroutine cost(f, j)
    type(field), intent(inout) :: f
    real(8), intent(out) :: j
    runs = runs + 1
    f%h = f%h*exp(-f%rate)
    j = sum(f%h**2)
  end subroutine
end module
