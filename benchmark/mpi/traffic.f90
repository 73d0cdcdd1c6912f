! Counts what a rank sends, through MPI's profiling interface. A collective counts as one message.
! Also adds up the processor time that it spends waiting, which is where it would spin.
module traffic
  implicit none
  integer(8) :: sent(2) = 0 ! messages, and their bytes
  double precision :: waiting = 0
contains
  double precision function now()
    call cpu_time(now)
  end function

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
  waiting = waiting - now()
  call pmpi_allreduce(source, result, count, datatype, op, comm, ierr)
  waiting = waiting + now()
end

subroutine mpi_wait(request, status, ierr)
  use traffic
  integer :: request, status(*), ierr
  waiting = waiting - now()
  call pmpi_wait(request, status, ierr)
  waiting = waiting + now()
end

subroutine mpi_waitall(count, requests, statuses, ierr)
  use traffic
  integer :: count, requests(*), statuses(*), ierr
  waiting = waiting - now()
  call pmpi_waitall(count, requests, statuses, ierr)
  waiting = waiting + now()
end
