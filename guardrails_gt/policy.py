"""The policy, which maps the status of a check to an action."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from guardrails_gt.errors import UsageError
from guardrails_gt.text.fallbacks import FALLBACKS
from guardrails_gt.text.language import ENGLISH, customers_language, main_language
from guardrails_gt.text.templates import for_a_customer
from guardrails_gt.types import Action, FinalAction, Reference, Result

Release = Literal["whole", "sentence"]
MAX_RETRIES = 20
_WITHHOLDING = ("block", "retry", "trim", "replace")
# Only drift has failed claims to take out.
_WITHOUT_TRIM = tuple(action for action in get_args(FinalAction) if action != "trim")


@dataclass(frozen=True, kw_only=True)
class Policy:
    """Says which action a guard takes for each status. docs/policies.md explains them.

    `on_error` defaults to the action that drift ends in, so that a response which could not be
    judged is never treated better than one that drifted. `on_weak_match` defaults to `flag`, or to
    `allow` if drift itself is allowed. With `judge_against_context`, a response that no reference
    surely covers must be supported by the context, and not merely avoid contradicting it.
    `fallback` is one text, or one for each language code. `replace` gives an approved answer in
    another language than the customer's only with `replace_across_languages`.
    """

    on_drift: Action = "block"
    on_weak_match: Action | None = None
    on_abstain: FinalAction = "allow"
    on_no_reference: FinalAction = "allow"
    on_error: FinalAction | None = None
    on_exhausted: FinalAction = "block"
    max_retries: int = 2
    threshold: float = 0.5
    fallback: str | Mapping[str, str] = field(default=FALLBACKS[ENGLISH], hash=False)
    release: Release = "whole"
    background: bool = False
    sample_rate: float = 1.0
    judge_against_context: bool = False
    replace_across_languages: bool = False

    @classmethod
    def shadow(
        cls,
        sample_rate: float = 1.0,
        *,
        threshold: float = 0.5,
        judge_against_context: bool = False,
    ) -> "Policy":
        """Return a policy that delivers at once, and checks a share of responses afterwards."""
        return cls(
            on_drift="flag",
            on_abstain="flag",
            on_no_reference="flag",
            threshold=threshold,
            background=True,
            sample_rate=sample_rate,
            judge_against_context=judge_against_context,
        )

    def __post_init__(self) -> None:
        if self.on_weak_match is None:
            mild = "allow" if self.on_drift == "allow" else "flag"
            object.__setattr__(self, "on_weak_match", mild)
        if self.on_error is None:
            ends_in = self.on_exhausted if self.on_drift == "retry" else self.on_drift
            object.__setattr__(self, "on_error", "replace" if ends_in == "trim" else ends_in)
        if isinstance(self.fallback, Mapping):
            object.__setattr__(self, "fallback", dict(self.fallback))
        self._check_each_field()
        self._check_the_fallback()
        self._check_the_combination()

    def _check_each_field(self) -> None:
        for names, allowed in (
            (("on_drift", "on_weak_match"), get_args(Action)),
            (("on_exhausted",), get_args(FinalAction)),
            (("on_abstain", "on_no_reference", "on_error"), _WITHOUT_TRIM),
            (("release",), get_args(Release)),
        ):
            for name in names:
                if (value := getattr(self, name)) not in allowed:
                    raise UsageError(
                        f"{name} can't be {value!r}. Use one of: {', '.join(allowed)}."
                    )
        for name in ("judge_against_context", "replace_across_languages"):
            if type(getattr(self, name)) is not bool:
                raise UsageError(f"{name} is True or False.")
        if not _is_share(self.threshold) or self.threshold == 0:
            raise UsageError(f"threshold is above 0 and at most 1, not {self.threshold!r}.")
        if not _is_share(self.sample_rate):
            raise UsageError(f"sample_rate is from 0 to 1, not {self.sample_rate!r}.")
        if type(self.max_retries) is not int or not 0 <= self.max_retries <= MAX_RETRIES:
            raise UsageError(
                f"max_retries is a whole number from 0 to {MAX_RETRIES}, not {self.max_retries!r}."
            )

    def _check_the_fallback(self) -> None:
        texts = self.fallback if isinstance(self.fallback, Mapping) else {ENGLISH: self.fallback}
        for code in texts:
            if not (isinstance(code, str) and re.fullmatch("[a-z]{2,3}", code)):
                raise UsageError(f"fallback's keys are language codes such as 'de', not {code!r}.")
        if not texts or not all(isinstance(text, str) and text.strip() for text in texts.values()):
            raise UsageError("fallback is the text that replaces a response, so it can't be blank.")

    def _check_the_combination(self) -> None:
        if self.retries and self.max_retries == 0:
            raise UsageError("'retry' needs max_retries of 1 or more. Raise it, or use 'block'.")
        if self.on_weak_match in _WITHHOLDING and self.on_drift not in _WITHHOLDING:
            raise UsageError(
                f"on_weak_match={self.on_weak_match!r} would stop drift on a doubtful match while "
                f"on_drift={self.on_drift!r} delivers it on a sure one. Make on_drift as strict."
            )
        if self.background and self.enforces:
            raise UsageError(
                "A background check comes after delivery, so it can't stop a response. "
                "Use Policy.shadow()."
            )
        if self.sample_rate < 1 and not self.background:
            raise UsageError("Only background checks are sampled. Use Policy.shadow(sample_rate).")

    @property
    def retries(self) -> bool:
        """Whether the policy may retry, so that the wrapped code must be able to take feedback."""
        return "retry" in (self.on_drift, self.on_weak_match)

    @property
    def enforces(self) -> bool:
        """Whether any status keeps a response from the caller."""
        actions = (self.on_drift, self.on_abstain, self.on_no_reference, self.on_error)
        return any(action in _WITHHOLDING for action in actions)

    def action_for(self, result: Result, *, retries_made: int = 0) -> Action:
        """Return the action for the result of an attempt that followed `retries_made` retries."""
        if result.status == "adherent":
            return "allow"
        if result.status == "error":
            return self.on_error or "block"
        if retries_made and result.status != "no_reference":
            # A retry that abstains has not mended the drift. One without a reference has, for its
            # drift was to contradict the context.
            return "retry" if retries_made < self.max_retries else self.on_exhausted
        if result.status == "drifted":
            doubtful = is_weak_match(result) and not result.against_context
            return (self.on_weak_match or "flag") if doubtful else self.on_drift
        return self.on_abstain if result.status == "abstained" else self.on_no_reference


def is_weak_match(result: Result) -> bool:
    """Tell whether the references were found by a search that is not confident of them."""
    return result.match is not None and not result.match.confident


def replacement_for(policy: Policy, result: Result) -> str:
    """Return the approved answer if it surely answers the whole question, or else the fallback."""
    complete = result.match is None or result.match.complete
    references = result.match.references if result.match else result.references
    if references and complete and not is_weak_match(result):
        answers = [
            each.answer if each.equivalence == "exact" else for_a_customer(each.answer)
            for each in references
        ]
        if all(answers) and (policy.replace_across_languages or _can_read(result, references)):
            return "\n\n".join(filter(None, answers))
    return fallback_for(policy, result)


def _can_read(result: Result, references: Sequence[Reference]) -> bool:
    language = customers_language(result.question or "", result.response)
    written = (main_language(each.answer, result.question or "") for each in references)
    return language is None or all(each in (language, None) for each in written)


def fallback_for(policy: Policy, result: Result) -> str:
    """Return the fallback in the customer's language, or else the English or the first one."""
    texts = FALLBACKS if policy.fallback == FALLBACKS[ENGLISH] else policy.fallback
    if isinstance(texts, str):
        return texts
    language = customers_language(result.question or "", result.response)
    return texts.get(language or ENGLISH) or texts.get(ENGLISH) or next(iter(texts.values()))


def without_retries(policy: Policy) -> Policy:
    """Return the policy for a response that can't be asked for again."""
    retrying = (name for name in ("on_drift", "on_weak_match") if getattr(policy, name) == "retry")
    changes: dict[str, Any] = dict.fromkeys(retrying, policy.on_exhausted)
    if changes.get("on_drift") in ("allow", "flag") and policy.on_weak_match in _WITHHOLDING:
        # A policy may not be stricter on a doubtful match than on a sure one.
        changes["on_weak_match"] = policy.on_exhausted
    return replace(policy, **changes)


def _is_share(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= 1
