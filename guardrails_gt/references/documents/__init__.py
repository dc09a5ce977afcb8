"""Reads help pages as references, one for each section, and keeps a store in step with them."""
