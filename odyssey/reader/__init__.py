"""Files to IR."""
