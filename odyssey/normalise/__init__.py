"""Rewrites that keep a program's meaning and leave it fit to differentiate."""
