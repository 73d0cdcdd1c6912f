"""Rewrites that make generated code shorter or faster. Each can be switched off."""
