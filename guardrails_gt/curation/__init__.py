"""Keeping references sound: lint and generated drafts."""
