"""`odyssey check`: tests a head's derivatives against the original, and places a mismatch."""
