"""Syntax trees to the structured IR."""
