"""Lowers modules, array syntax, derived types and pointers to the IR of Fortran 77.

Arrays become loops, a derived type becomes a variable for each of its components, and what is
allocated or pointed at lies in *planes*: long arrays that descriptors index.
"""
