"""What the service and the console share to decide who may use them.

Neither limits a body here: `FastAPI(max_body_size=...)` does that.
"""

from guardrails_gt._web.access import is_known_key, is_loopback, names_loopback

__all__ = ["is_known_key", "is_loopback", "names_loopback"]
