"""The derivatives of MPI calls: calls of the run-time module in `runtime/mpi`, around each."""
