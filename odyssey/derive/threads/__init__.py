"""OpenMP: parallel regions as routines, and backward sweeps without a race.

`outline` and `synchronise` rewrite the program before anything else does. Once activity is known,
`contention` decides how threads add to the derivatives that they share, and `sharing` carries that
out. `reentrancy` is for programs that the user's own threads call.
"""
