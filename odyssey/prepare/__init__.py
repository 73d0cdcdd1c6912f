"""Rewrites that keep a program's meaning and leave less for differentiation to handle."""
