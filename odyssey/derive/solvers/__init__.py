"""--linear-solve: the derivative of A U = B is one more solve, A dU = dB - dA U.

Calls of the solver go to a routine that runs it underived, and has a rule as a described routine
does. The two routines of that rule run the solver again, unseen. An active matrix adds a routine
around that, in which dA U comes from the user's own product.
"""
