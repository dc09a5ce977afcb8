"""Decides who sends a request, what they may do, and whether it comes from the console's pages."""

import getpass
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import IntEnum
from ipaddress import ip_address, ip_network
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, Request

from guardrails_gt._web import names_loopback
from guardrails_gt.config.console import ConsoleSettings
from guardrails_gt.console.refusal import Refusal

GROUP = "group:"
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


class Role(IntEnum):
    viewer = 1
    editor = 2
    approver = 3


@dataclass(frozen=True)
class User:
    name: str
    role: Role

    @property
    def edits(self) -> bool:
        return self.role >= Role.editor

    @property
    def approves(self) -> bool:
        return self.role >= Role.approver


def require_own_address(request: Request, settings: ConsoleSettings) -> None:
    """Refuse a request for another host's name, and a form that another site's page sent."""
    host = request.headers.get("host", "").lower()
    if not names_loopback(host) and not (settings.url and host == urlsplit(settings.url).netloc):
        raise Refusal(
            421,
            "This is not the console's address",
            "Open the address that the console printed when it started. A reverse proxy must pass "
            "on the Host header of the settings' url.",
        )
    # A browser names the sending page's origin in every POST, and no page can change that.
    own_origin = settings.url or f"http://{host}"
    if request.method not in ("GET", "HEAD") and request.headers.get("origin") != own_origin:
        raise Refusal(
            403,
            "This form didn't come from the console",
            f"Nothing was changed. Open {own_origin} and try again from there.",
        )


def local_user(request: Request) -> User:
    if any(header in request.headers for header in _PROXY_HEADERS):
        raise Refusal(
            403,
            "This console has no sign-in",
            "It is only for the machine that it runs on. To reach it through a proxy, set up "
            "sign-in in the settings.",
        )
    try:
        return User(getpass.getuser(), Role.approver)
    except (KeyError, OSError):
        # A container may run under a user id that has no name.
        return User("local", Role.approver)


def proxied_user(request: Request, settings: ConsoleSettings) -> User:
    peer = ip_address(request.client.host) if request.client else None
    peer = getattr(peer, "ipv4_mapped", None) or peer
    if peer is None or not any(peer in ip_network(each) for each in settings.trusted_proxies):
        raise Refusal(
            403,
            "Open the console through its proxy",
            f"This request came from {peer}, which is not among the settings' trusted_proxies.",
        )
    names = _header_values(request, settings.user_header)
    if len(names) != 1 or not names[0]:
        raise Refusal(
            401,
            "You are not signed in",
            f"The proxy must say who you are, in one {settings.user_header} header.",
        )
    groups = ",".join(_header_values(request, settings.groups_header)).split(",")
    return user_with_role(names[0], [each.strip() for each in groups], settings)


def user_with_role(name: str, groups: Collection[str], settings: ConsoleSettings) -> User:
    """Return the person with the highest role whose list names them."""
    for role, people in (
        (Role.approver, settings.approvers),
        (Role.editor, settings.editors),
        (Role.viewer, settings.viewers),
    ):
        if any(_is_named(entry, name, groups) for entry in people):
            return User(name, role)
    raise Refusal(
        403,
        "You have no access to this console",
        f"You are signed in as {name}. Ask whoever runs it to add you as a viewer, an editor or "
        "an approver.",
    )


def _is_named(entry: str, name: str, groups: Collection[str]) -> bool:
    if entry.startswith(GROUP):
        return entry.removeprefix(GROUP) in filter(None, groups)
    # Only ASCII letters lose their case, or a look-alike such as the kelvin sign would pass for k.
    wanted, given = entry.encode().lower(), name.encode(errors="replace").lower()
    if entry.startswith("*@"):
        return given.endswith(wanted[1:])
    return wanted in (b"*", given)


def _header_values(request: Request, name: str | None) -> list[str]:
    values = request.headers.getlist(name) if name else []
    return [each.encode("latin-1").decode(errors="replace").strip() for each in values]


def _at_least(role: Role) -> Callable[[Request], User]:
    def user(request: Request) -> User:
        found: User = request.state.user
        if found.role < role:
            raise Refusal(
                403,
                f"Only an {role.name} can do this",
                f"Your role is {found.role.name}, so nothing was changed.",
            )
        return found

    return user


Editor = Annotated[User, Depends(_at_least(Role.editor))]
Approver = Annotated[User, Depends(_at_least(Role.approver))]
