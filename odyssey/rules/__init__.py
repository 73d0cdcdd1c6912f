"""Derivatives that are given and not derived: of intrinsics, and of described routines."""
