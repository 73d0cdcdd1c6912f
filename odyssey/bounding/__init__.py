"""Bounds on values and derivatives over a box, by running the IR on sets of numbers."""
