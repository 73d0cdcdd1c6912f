"""`odyssey check`: tests a head's derivatives against the original, and locates a mismatch."""
