"""IR to fixed-form Fortran."""
