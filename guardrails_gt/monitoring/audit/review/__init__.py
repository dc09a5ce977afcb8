"""Keeps labels beside an audit log's outcomes, with the index and the totals that pages read."""
