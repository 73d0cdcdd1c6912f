"""What the MPI standard says of its constants and routines, and stubs that have those effects."""
