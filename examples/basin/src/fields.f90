module fields
  implicit none
  type :: field
    real(8), allocatable :: h(:)
    real(8) :: rate
  end type
end module
