"""MPI calls, made such that activity and the sweeps can treat them as calls of ordinary routines.

sites       gives each call a stub with its effects, before any analysis runs
wiring      later gives the calls that may meet on different ranks one wire (`matching`)
pending     shows each wait the buffers that it may fill
scattered   does the same for datatypes that reach into other variables
wrappers    copies the routines that pass buffers of any type on
refusals    has the errors for calls that can have no derivative
prefixes    turns the reductions that are not linear into a gather and arithmetic
"""
