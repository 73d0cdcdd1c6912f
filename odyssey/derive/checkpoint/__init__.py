"""Checkpointing (Faure 5.3): reverse a loop from snapshots, running its steps again.

`sites` and `choice` say where. Before activity is known, `outline` makes two routines of each such
loop, LOOP and the STEP that it calls; a call is a loop of one step. STEP is derived like any other
routine. LOOP's two sweeps come from `drivers`, which ask the run-time module what to do next.
"""
