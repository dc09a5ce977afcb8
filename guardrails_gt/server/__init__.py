"""Implements `guardrails-gt serve`. Start with `run.py`, and go on to `app.py`."""
