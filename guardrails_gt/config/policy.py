"""The `policy` table, whose keys are the fields of `Policy`."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, get_type_hints

from pydantic import Field, create_model

from guardrails_gt.config.table import Table
from guardrails_gt.policy import Policy

_TYPES = get_type_hints(Policy)
_KEYS: dict[str, Any] = {
    each.name: (_TYPES[each.name], Field(default_factory=each.default_factory))
    if callable(each.default_factory)
    else (_TYPES[each.name], each.default)
    for each in fields(Policy)
}
_SHADOW = "Deliver at once, and check afterwards. The keys that name actions then don't apply."

if TYPE_CHECKING:
    PolicySettings = Table
else:
    PolicySettings = create_model(
        "PolicySettings",
        __base__=Table,
        __doc__="What a guard does about each status. The keys are the arguments of Policy.",
        shadow=(bool, Field(False, description=_SHADOW)),
        **_KEYS,
    )


def build_policy(given: Mapping[str, Any]) -> Policy:
    """Return the policy for the keys that were set. `Policy` works out the rest."""
    options = dict(given)
    if not options.pop("shadow", False):
        return Policy(**options)
    kept = {k: v for k, v in options.items() if not k.startswith("on_") and k != "background"}
    return replace(Policy.shadow(), **kept)
