"""Automatic differentiation of Fortran 77."""
