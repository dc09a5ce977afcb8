"""The `[console]` table."""

from guardrails_gt.config.table import Port, Table


class ConsoleSettings(Table):
    """The review console."""

    host: str = "127.0.0.1"
    """The address to listen on."""
    port: Port = 8001
    """The port to listen on."""
