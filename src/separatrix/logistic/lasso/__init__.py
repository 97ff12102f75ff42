"""Paths of penalties with an L1 part. Importing `path` loads Numba, so do that only when one is asked for."""
