"""Time separatrix beside its peers, check every answer, and print the ratios: `python -m benchmarks`."""
