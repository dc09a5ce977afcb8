"""Markdown to claims, and figures as values."""
