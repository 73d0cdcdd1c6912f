! Counts what a rank sends, through MPI's profiling interface. A collective counts as one message.
module traffic
  implicit none
  integer(8) :: sent(2) = 0 ! messages, and their bytes
contains
  subroutine count_message(count, datatype)
    integer :: count, datatype, bytes, ierr
    call pmpi_type_size(datatype, bytes, ierr)
    sent = sent + [1, count*bytes]
  end subroutine
end module

subroutine mpi_isend(buffer, count, datatype, dest, tag, comm, request, ierr)
  use traffic
  integer :: buffer(*), count, datatype, dest, tag, comm, request, ierr
  call count_message(count, datatype)
  call pmpi_isend(buffer, count, datatype, dest, tag, comm, request, ierr)
end

subroutine mpi_send(buffer, count, datatype, dest, tag, comm, ierr)
  use traffic
  integer :: buffer(*), count, datatype, dest, tag, comm, ierr
  call count_message(count, datatype)
  call pmpi_send(buffer, count, datatype, dest, tag, comm, ierr)
end

subroutine mpi_allreduce(source, result, count, datatype, op, comm, ierr)
  use traffic
  integer :: source(*), result(*), count, datatype, op, comm, ierr
  call count_message(count, datatype)
  call pmpi_allreduce(source, result, count, datatype, op, comm, ierr)
end
