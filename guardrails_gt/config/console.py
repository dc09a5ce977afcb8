"""The `[console]` table."""

from ipaddress import ip_network
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, SecretStr

from guardrails_gt._web import is_loopback
from guardrails_gt.config.table import HttpUrl, Port, Table
from guardrails_gt.errors import UsageError

_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def _origin(url: str) -> str:
    """Return the address as a browser writes it in `Origin`."""
    parts = urlsplit(url.lower())
    if parts.path.strip("/"):
        raise ValueError("The console needs a host name of its own, so its address has no path.")
    return f"{parts.scheme}://{parts.netloc.removesuffix(_DEFAULT_PORTS[parts.scheme])}"


def _network(text: str) -> str:
    try:
        return str(ip_network(text, strict=False))
    except ValueError:
        raise ValueError("It should hold addresses such as 10.0.0.5 or 10.0.0.0/24.") from None


def _issuer(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme != "https" and not is_loopback(parts.hostname or ""):
        raise ValueError("It should start with https://.")
    return url.removesuffix("/.well-known/openid-configuration")


class OidcSettings(Table):
    """Sign-in through an OpenID Connect provider."""

    issuer: Annotated[HttpUrl, AfterValidator(_issuer)] | None = None
    """The provider's address, such as https://accounts.google.com."""
    client_id: str | None = None
    """The id under which the console is registered there."""
    client_secret: SecretStr | None = None
    """Its secret. Set it in GUARDRAILS_GT_CONSOLE__OIDC__CLIENT_SECRET."""
    scopes: str = "openid email profile"
    """The scopes to ask for. Some providers send groups only for the scope "groups"."""
    name_claim: str = "email"
    """The ID token's claim that names a person."""
    groups_claim: str = "groups"
    """The ID token's claim that lists a person's groups."""


class ConsoleSettings(Table):
    """The console. In a list of people, write a name, "*@your.domain", "*" or "group:NAME"."""

    host: str = "127.0.0.1"
    """The address to listen on. Any but this machine's own needs sign-in."""
    port: Port = 8001
    """The port to listen on."""
    url: Annotated[HttpUrl, AfterValidator(_origin)] | None = None
    """The address that people open, such as https://answers.your.domain. Sign-in needs it."""
    user_header: str | None = None
    """The header in which a reverse proxy names the person, such as X-Forwarded-Email."""
    groups_header: str | None = None
    """The header in which it lists their groups, with commas."""
    trusted_proxies: tuple[Annotated[str, AfterValidator(_network)], ...] = ("127.0.0.1", "::1")
    """The addresses or networks from which those headers are believed."""
    oidc: OidcSettings = OidcSettings()
    viewers: tuple[str, ...] = ()
    """The people who may read everything, and try replies."""
    editors: tuple[str, ...] = ()
    """The people who may also label replies and write drafts."""
    approvers: tuple[str, ...] = ()
    """The people who may also approve, roll back and retire answers."""

    @property
    def has_sign_in(self) -> bool:
        return bool(self.user_header or self.oidc.issuer)

    def require_consistent(self) -> None:
        """Raise `UsageError` unless it is clear who may use the console."""
        has_roles = bool(self.viewers or self.editors or self.approvers)
        if not self.has_sign_in:
            if not is_loopback(self.host) or has_roles or self.url or self.oidc.given():
                raise UsageError(
                    "A console that others can reach needs sign-in. In [console] of the settings, "
                    "set `user_header` for a reverse proxy, or `oidc.issuer` for OpenID Connect."
                )
        elif self.user_header and self.oidc.issuer:
            raise UsageError("In [console], set `user_header` or `oidc`, not both.")
        elif self.oidc.issuer and not self.oidc.client_id:
            raise UsageError("[console.oidc] needs the `client_id` that the provider gave you.")
        elif not self.url:
            raise UsageError("With sign-in, [console] needs `url`, the address that people open.")
        elif not has_roles:
            raise UsageError("In [console], list the `viewers`, `editors` or `approvers`.")
