"""Linearization, and the modes that are made from it."""
