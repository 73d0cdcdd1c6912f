"""OpenMP's constructs, in the few terms of `ir/threads.py`."""
