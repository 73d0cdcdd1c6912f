"""Compiling a head and its derivatives, and calling them from Python."""
