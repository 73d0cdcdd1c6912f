"""Compiling generated code and running it."""
