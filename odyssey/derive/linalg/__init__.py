"""The derivatives of the BLAS and LAPACK, from the tangents that `rules/linalg` records.

routines      picks the steps that a variant needs, and keeps the values that they read
transposing   turns them round for the cotangent
lowering      makes statements and calls of the library from them
rows          gives those calls all the directions of a vector mode
"""
