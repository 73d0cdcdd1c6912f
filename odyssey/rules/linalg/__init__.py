"""Built-in rules for the BLAS and LAPACK.

A rule is written once, as the tangent of its routines, for all their precisions. It may use loops
and a few routines of the library, which have rules in turn. `derive/linalg` makes every mode of it.

    blas, rotations, systems, orthogonal, spectra, auxiliaries      the table
    entries                                                         its form
    scalars, matrices, algebra, factors, calls                      its language
    recording, steps, tangents                                      what a rule gives when it is run
    stubs                                                           its routines, in a program
"""

from odyssey.rules.linalg import auxiliaries, blas, orthogonal, rotations, spectra, systems
from odyssey.rules.linalg.entries import TABLE

SECTIONS = (blas, rotations, systems, orthogonal, spectra, auxiliaries)

__all__ = ["SECTIONS", "TABLE"]
