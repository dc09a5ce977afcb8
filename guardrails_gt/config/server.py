"""The `[server]` table."""

from typing import Annotated

from pydantic import AfterValidator, Field, SecretStr
from pydantic_settings import NoDecode

from guardrails_gt.config.table import WITH_COMMAS, HttpUrl, Port, Table
from guardrails_gt.text.language import read_codes


def _language_codes(languages: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(read_codes(languages)))


_Languages = Annotated[tuple[str, ...], NoDecode, WITH_COMMAS, AfterValidator(_language_codes)]


class ServerSettings(Table):
    """The HTTP service and its proxy."""

    host: str = "127.0.0.1"
    """The address to listen on."""
    port: Port = 8000
    """The port to listen on."""
    workers: int = Field(default=1, ge=1, le=64)
    """The number of processes. Each has its own copy of the models."""
    guard: str | None = None
    """The guard for requests that name none, if there are several."""
    warm_languages: _Languages = ()
    """The languages beside English whose models are loaded before /readyz says so, as ["de"]."""
    upstream: HttpUrl | None = None
    """The OpenAI-compatible API that the proxy guards."""
    upstream_api_key: SecretStr | None = None
    """The upstream's key if the service has keys, by default OPENAI_API_KEY."""
    upstream_timeout: float = Field(default=300.0, gt=0, allow_inf_nan=False)
    """The seconds that the upstream may take for an answer, or for a stream's next event."""
    max_requests: int = Field(default=400, ge=1)
    """The requests that one worker may have open, streams included."""
    max_body_mb: float = Field(default=32.0, gt=0, allow_inf_nan=False)
    """The size of the largest request, in megabytes."""
