"""Alembic scripts, one for each stored format. A released script never changes."""
