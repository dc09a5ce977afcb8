"""Judges give verdicts on claims, never a score."""
