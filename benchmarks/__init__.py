"""Measurements. Run one as `python -m benchmarks.NAME`; docs/ holds the figures."""
