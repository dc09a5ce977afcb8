"""Approved answers: their store, their files and the search for the one that fits."""
