"""The guarded OpenAI client.

It works on the JSON that crosses the wire, before the SDK parses it. So `parse`, the stream
helpers and raw responses are all built by the SDK itself, from a reply that has been checked.
"""

from guardrails_gt.integrations.openai.client import wrap_client

__all__ = ["wrap_client"]
