"""The derivative of a loop's limit, and not of its iterations (Christianson 1994).

Before activity is known, `split` makes the user's loop underived, and puts after it a loop of no
trips whose body is one more step. That is outlined, as for a checkpoint, into LIMIT and STEP.
STEP is derived like any other routine. The derivatives of LIMIT come from `drivers`: they repeat
the linear part of that one step until the derivative has converged.
"""
