"""The derivatives of the BLAS and LAPACK, from the tangents that `rules/linalg` records.

`routines` picks the steps that a variant needs, and keeps the values that they read. `transposing`
turns them round for the cotangent, and `lowering` makes statements and calls of them. `rows` gives
those calls all the directions of a vector mode. `factors` spares a factorisation its derivative.
"""
