"""Batch runs, calibration and factual correctness."""
