"""The `[server]` table."""

from guardrails_gt.config.table import HttpUrl, Port, Table


class ServerSettings(Table):
    """The HTTP service and its proxy."""

    host: str = "127.0.0.1"
    """The address to listen on."""
    port: Port = 8000
    """The port to listen on."""
    upstream: HttpUrl | None = None
    """The OpenAI-compatible API that the proxy guards."""
