"""The guarded proxy. It drives the adapters of `wrap_openai` with JSON, and with no SDK client.

Start with `routes.py`, and go on to `call.py`.
"""
