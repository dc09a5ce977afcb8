"""The `Guard`, through which an app checks responses and wraps its chains and clients."""

from __future__ import annotations

import inspect
import math
import os
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING, Any, NoReturn, Self

from guardrails_gt._pipeline import Checker, Request
from guardrails_gt._pipeline.call import Pipeline
from guardrails_gt._pipeline.enforce import Enforcement
from guardrails_gt._pipeline.spans import CheckSpans
from guardrails_gt.errors import StoreError, UsageError
from guardrails_gt.integrations.wrapping import Wrapping
from guardrails_gt.judges.base import Judge
from guardrails_gt.monitoring.backlog import deadline_after
from guardrails_gt.monitoring.metrics import MAX_REFERENCE_LABELS, Metrics
from guardrails_gt.monitoring.recorder import Observer, Recorder
from guardrails_gt.monitoring.shadow import ShadowQueue
from guardrails_gt.policy import Policy
from guardrails_gt.references.store import ReferenceStore, backend_of
from guardrails_gt.types import Call, Outcome, Reference, Result

if TYPE_CHECKING:
    from prometheus_client import CollectorRegistry


class Guard(Wrapping):
    """Checks responses against approved references, and enforces a policy on what it wraps.

    `timeout` limits one check. It includes any wait in a queue, but not the first loading of
    models. Each observer is called with the `Outcome` of every guarded call. With
    `trace_text`, OpenTelemetry spans hold questions and responses.
    """

    def __init__(
        self,
        store: ReferenceStore | None = None,
        *,
        judge: Judge | None = None,
        policy: Policy | None = None,
        name: str = "default",
        timeout: float = 30.0,
        registry: CollectorRegistry | None = None,
        observers: Iterable[Observer] = (),
        trace_text: bool = False,
    ) -> None:
        observers = _as_tuple(observers)
        _check_arguments(store, judge, policy, name, timeout, observers)
        if type(trace_text) is not bool:
            raise UsageError(f"trace_text is True or False, not {trace_text!r}.")
        if judge is None:
            from guardrails_gt.judges.local import LocalJudge

            judge = LocalJudge()
        policy = policy or Policy()
        metrics = Metrics(name, registry)
        if store is not None:
            backend_of(store).failures.subscribe(metrics.errors("store").inc)
            # A store that doesn't answer is reported by the checks that need it.
            with suppress(StoreError):
                metrics.expect_references(backend_of(store).approved_ids(MAX_REFERENCE_LABELS + 1))
        in_full = policy.judge_against_context or store is None
        spans = CheckSpans(name, trace_text)
        self._checker = Checker(store, judge, policy.threshold, timeout, in_full, spans)
        self._recorder = Recorder(name, metrics, observers)
        self._shadow = ShadowQueue(policy.sample_rate, metrics)
        self._pipeline = Pipeline(name, policy, self._checker, self._recorder, self._shadow.submit)

    @classmethod
    def from_config(
        cls,
        path: str | os.PathLike[str],
        *,
        name: str | None = None,
        registry: CollectorRegistry | None = None,
        observers: Iterable[Observer] = (),
    ) -> Self:
        """Build the guard that a TOML file and the environment describe, as docs/settings.md says.

        `name` picks one of several guards. `observers` are called beside the file's audit log.
        """
        from guardrails_gt.config import guard_arguments, load_settings

        arguments = guard_arguments(load_settings(path), name)
        arguments["observers"] += _as_tuple(observers)
        return cls(**arguments, registry=registry)

    @property
    def name(self) -> str:
        return self._pipeline.name

    @property
    def policy(self) -> Policy:
        return self._pipeline.policy

    @property
    def store(self) -> ReferenceStore | None:
        return self._checker.store

    @property
    def judge(self) -> Judge:
        return self._checker.judge

    def warm(self, *, languages: Iterable[str] = ()) -> None:
        """Load the models now, so that the first request doesn't wait. Raises if they can't be.

        That is for English, the store's languages, and `languages`, which are codes such as "de".
        """
        self._checker.warm(languages)

    def flush(self, timeout: float | None = None) -> bool:
        """Wait for shadow mode's checks and for the audit log.

        Returns False if work remains after `timeout`, or if the log lost an outcome since the last
        flush.
        """
        deadline = None if timeout is None else deadline_after(timeout)
        return self._shadow.flush(timeout) and self._recorder.flush(deadline)

    def check(
        self,
        response: str,
        *,
        question: str | None = None,
        reference: str | Reference | None = None,
        reference_id: str | Iterable[str] | None = None,
        scope: str | None = None,
        context: str | Iterable[object] | None = None,
        history: Iterable[object] | None = None,
        correctness: bool = False,
    ) -> Result:
        """Judge a response, and enforce nothing.

        With neither `reference` nor `reference_id`, the store is searched. `context` is what the
        app trusts for this call, `history` the earlier turns, oldest first. `correctness` also
        measures precision, recall and coverage.
        """
        request = Request(
            response,
            question=question,
            reference=reference,
            reference_id=reference_id,
            scope=scope,
            context=context,
            history=history,
            correctness=correctness,
        )
        result = self._checker.check(request)
        self._recorder.checked(result, retry=False)
        return result

    async def acheck(
        self,
        response: str,
        *,
        question: str | None = None,
        reference: str | Reference | None = None,
        reference_id: str | Iterable[str] | None = None,
        scope: str | None = None,
        context: str | Iterable[object] | None = None,
        history: Iterable[object] | None = None,
        correctness: bool = False,
    ) -> Result:
        """Do the same as `check`, without blocking the event loop."""
        request = Request(
            response,
            question=question,
            reference=reference,
            reference_id=reference_id,
            scope=scope,
            context=context,
            history=history,
            correctness=correctness,
        )
        result = await self._checker.acheck(request)
        self._recorder.checked(result, retry=False)
        return result

    def enforce(
        self,
        response: str,
        *,
        question: str | None = None,
        reference: str | Reference | None = None,
        reference_id: str | Iterable[str] | None = None,
        scope: str | None = None,
        context: str | Iterable[object] | None = None,
        history: Iterable[object] | None = None,
        correctness: bool | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Outcome:
        """Apply the policy to a response that the caller already has, as for a guarded call.

        Deliver `outcome.text`, which is None if the response is blocked. The model can't be asked
        again, so under `retry` the action is `on_exhausted`'s, and `outcome.feedback` is what to
        tell it.
        """
        with self.call(
            question=question,
            reference=reference,
            reference_id=reference_id,
            scope=scope,
            context=context,
            history=history,
            correctness=correctness,
            metadata=metadata,
        ):
            return Enforcement(self._pipeline, response).run()

    async def aenforce(
        self,
        response: str,
        *,
        question: str | None = None,
        reference: str | Reference | None = None,
        reference_id: str | Iterable[str] | None = None,
        scope: str | None = None,
        context: str | Iterable[object] | None = None,
        history: Iterable[object] | None = None,
        correctness: bool | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Outcome:
        """Do the same as `enforce`, without blocking the event loop."""
        with self.call(
            question=question,
            reference=reference,
            reference_id=reference_id,
            scope=scope,
            context=context,
            history=history,
            correctness=correctness,
            metadata=metadata,
        ):
            return await Enforcement(self._pipeline, response).arun()

    def call(
        self,
        *,
        question: str | None = None,
        reference: str | Reference | None = None,
        reference_id: str | Iterable[str] | None = None,
        scope: str | None = None,
        context: str | Iterable[object] | None = None,
        history: Iterable[object] | None = None,
        correctness: bool | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> AbstractContextManager[Call]:
        """Give `check`'s options to a `with` block's guarded calls, and collect their outcomes.

        An inner block overrides the options that it names. `metadata` goes to the observers.
        """
        given = Request(
            question=question,
            reference=reference,
            reference_id=reference_id,
            scope=scope,
            context=context,
            history=history,
        )
        options = {name: value for name, value in vars(given).items() if name in _CALL_OPTIONS}
        options["correctness"] = correctness
        named = {name: value for name, value in options.items() if value is not None}
        labels = {str(key): value for key, value in (metadata or {}).items()}
        return self._pipeline.call_block(named, labels)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        self._pipeline.__reduce__()


def checker_of(guard: Guard) -> Checker:
    """Return what runs a guard's checks, for callers that must not touch its metrics or log."""
    return guard._checker


def pipeline_of(guard: Guard) -> Pipeline:
    """Return what an integration needs of a guard, for those that the service has."""
    return guard._pipeline


_CALL_OPTIONS = ("question", "reference", "reference_id", "scope", "context", "history")


def _as_tuple(observers: Iterable[Observer]) -> tuple[Observer, ...]:
    return tuple(observers) if isinstance(observers, Iterable) else (observers,)


def _check_arguments(
    store: object,
    judge: object,
    policy: object,
    name: object,
    timeout: object,
    observers: Iterable[object],
) -> None:
    if not isinstance(store, ReferenceStore | None):
        raise UsageError('store is a ReferenceStore, such as ReferenceStore.from_file("faq.csv").')
    if not isinstance(judge, Judge | None):
        raise UsageError("judge is a Judge. For a LangChain chat model, use LangChainJudge(model).")
    if not isinstance(policy, Policy | None):
        raise UsageError('policy is a Policy, such as Policy(on_drift="retry").')
    if not isinstance(name, str) or not name.strip():
        raise UsageError("name labels the guard's metrics, so it is text that is not blank.")
    if not isinstance(timeout, int | float) or not 0 < timeout < math.inf:
        raise UsageError(f"timeout is a number of seconds above 0, not {timeout!r}.")
    if any(not callable(each) or inspect.iscoroutinefunction(each) for each in observers):
        raise UsageError(
            "Each observer is a plain function, not an async one, that takes an Outcome."
        )
