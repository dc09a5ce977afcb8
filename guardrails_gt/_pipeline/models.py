"""Has the models that a check needs loaded before its clock starts."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from guardrails_gt._pipeline.loading import ModelLoader
from guardrails_gt._pipeline.request import Request
from guardrails_gt._tracing import span
from guardrails_gt.errors import GuardrailsError, JudgeError, StoreError, UsageError
from guardrails_gt.judges.base import Judge
from guardrails_gt.references.store import backend_of
from guardrails_gt.text.language import (
    ENGLISH,
    conversation_languages,
    has_other_language,
    main_languages,
    read_codes,
)

if TYPE_CHECKING:
    from guardrails_gt.references.store import ReferenceStore

logger = logging.getLogger("guardrails_gt")


class Models:
    """Loads the store's and the judge's models, and those for other languages on first need."""

    def __init__(self, store: ReferenceStore | None, judge: Judge) -> None:
        self._lookup = None if store is None else backend_of(store).lookup
        self._judge = judge
        self._for_matcher = _Load("matcher_model", StoreError, self._warm_store)
        self._for_judge = _Load("judge_model", JudgeError, lambda: judge.warm())
        self._other_for_matcher = _Load("matcher_model", StoreError, self._warm_store_for_others)
        self._other_for_judge = _Load("judge_model", JudgeError, judge._warm_other_languages)
        self._judge_has_others = (
            type(judge)._warm_other_languages is not Judge._warm_other_languages
        )

    def load(self, languages: Iterable[str]) -> None:
        """Load on this thread, however long it takes."""
        codes = read_codes(languages)
        self._for_matcher.run()
        self._for_judge.run()
        if has_other_language(codes | self._store_languages()):
            try:
                self._other_for_matcher.run()
                self._other_for_judge.run()
            except JudgeError as error:
                if has_other_language(codes):
                    raise
                # A few references in another language must not keep an offline app from starting.
                logger.warning("Only English can be checked. %s", error)

    def wait_for(self, request: Request, timeout: float) -> None:
        """Wait for what this request needs. Raises `JudgeError` if that can't be had."""
        searches = request.searches_store and self._lookup is not None
        if searches:
            self._for_matcher.wait(timeout)
        self._for_judge.wait(timeout)
        if not (searches or self._judge_has_others):
            return
        question, stored = request.question or "", self._store_languages() if searches else set()
        languages = conversation_languages(question, request.response)
        if searches and not languages <= stored:
            # Otherwise a response that the store covers might match nothing, and go unjudged.
            self._judge._require_readable(question, request.response)
        languages.update(main_languages(getattr(request.reference, "answer", "")))
        if has_other_language(languages if ENGLISH in stored else languages | stored):
            if searches:
                self._other_for_matcher.wait(timeout)
            self._other_for_judge.wait(timeout)

    def _store_languages(self) -> set[str]:
        return self._lookup.languages if self._lookup else set()

    def _warm_store(self) -> None:
        if self._lookup:
            self._lookup.warm()

    def _warm_store_for_others(self) -> None:
        if self._lookup:
            self._lookup.warm_other_languages()


class _Load:
    def __init__(
        self, name: str, error: type[JudgeError | StoreError], load: Callable[[], None]
    ) -> None:
        self._name = name
        self._load = failures_as(error)(load)
        self._loader = ModelLoader()

    def run(self) -> None:
        self._loader.run(self._load)

    def wait(self, timeout: float) -> None:
        if not self._loader.done:
            with span("wait", waits_for=self._name):
                self._loader.wait(self._load, timeout)


@contextmanager
def failures_as(error_class: type[JudgeError | StoreError]) -> Iterator[None]:
    """Turn any other exception, such as a bug in a user's judge, into one of this class."""
    try:
        yield
    except (JudgeError, StoreError):
        raise
    except Exception as error:
        if isinstance(error, UsageError) and error_class is StoreError:
            raise
        who = "The store" if error_class is StoreError else "The judge"
        if not isinstance(error, GuardrailsError):
            logger.debug("%s raised", who, exc_info=True)
        raise error_class(f"{who} raised {type(error).__name__}: {error}") from error
