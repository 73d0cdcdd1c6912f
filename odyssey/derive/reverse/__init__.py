"""Reverse mode: the plan for residuals, and the two sweeps that follow from it."""
