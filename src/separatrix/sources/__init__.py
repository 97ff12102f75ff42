"""Rows that come in partitions: files too large for memory, and Dask collections."""
