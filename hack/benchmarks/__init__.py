"""Benchmarks. Each is a module whose `run(fraction)` yields `Figure`s, and is listed in `__main__`."""
