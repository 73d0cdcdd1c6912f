"""Statements to syntax trees, before any name has a meaning."""
