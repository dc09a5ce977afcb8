"""Releases a stream sentence by sentence, each once it has been checked. It does no I/O."""

import re
from collections import deque
from dataclasses import replace
from typing import Generic

from guardrails_gt._pipeline.adapter import Chunk, StreamAdapter
from guardrails_gt._pipeline.attempts import Check, Deliver, Steps
from guardrails_gt._pipeline.call import GuardedCall
from guardrails_gt._pipeline.request import Request, SelectedReferences
from guardrails_gt._pipeline.window import KEPT_CHARACTERS, shortened
from guardrails_gt.policy import Policy, is_weak_match
from guardrails_gt.scoring.adherence import credit
from guardrails_gt.text.outline import ends_in_lead
from guardrails_gt.text.segments import settled_end, split_sentences
from guardrails_gt.types import Result

# Each sentence takes a call to the judge, so past this the rest waits for the end.
MAX_RELEASED_CHARACTERS = 20_000
_SHORTEN_EVERY = 300

_MAY_END_A_SENTENCE = re.compile(r"[.!?…\n。！？؟।]")
# Looking for sentences parses the window. So it is done for a few characters after a mark that
# may end one, and otherwise only now and then.
_NEAR_A_MARK = 8
_SEARCH_EVERY = 80


def start_sentence_release(
    call: GuardedCall, adapter: StreamAdapter[Chunk]
) -> Steps["SentenceRelease[Chunk] | None"]:
    """Match the question alone. Return None if single sentences can't be judged on that match."""
    request = replace(call.request, correctness=False)
    found: Result = yield Check(request, partial=True)
    # With a store, the whole response may yet match a reference that its question did not.
    if (call.has_store and not found.references) or found.error or is_weak_match(found):
        return None
    if any(each.must_include or each.equivalence == "exact" for each in found.references):
        return None
    # Only the sentences are held to these references. The whole response is matched like any
    # other, so that the action doesn't depend on how it is released.
    selected = SelectedReferences(found.references, found.match)
    return SentenceRelease(call.policy, replace(request, selected=selected), adapter)


class SentenceRelease(Generic[Chunk]):
    """Releases each sentence that is supported, and stops for good at the first that is not.

    It keeps only a window on the response, so that a late sentence costs no more than an early one.
    The window is `_dropped` characters shorter than the response. `_released` is an offset into the
    response, and the other offsets are into the window.
    """

    def __init__(self, policy: Policy, request: Request, adapter: StreamAdapter[Chunk]) -> None:
        self._request = request
        self._adapter = adapter
        self._held: deque[Chunk] = deque()
        self._text = ""
        self._pieces: list[str] = []
        self._dropped = 0
        self._shortened_at = KEPT_CHARACTERS
        self._searched = 0
        self._checked = 0
        self._released = 0
        self._releasing = True
        # If the policy stops refusals, nothing goes out while the response may still be one.
        self._awaits_a_claim = policy.on_abstain not in ("allow", "flag")
        # A heading, lead-in or list item waits for what follows, because `trim` may take out both.
        self._trims = "trim" in (policy.on_drift, policy.on_exhausted)

    def add(self, chunk: Chunk) -> Steps[None]:
        """Hold the chunk, then check and release each sentence that it completes."""
        self._held.append(chunk)
        if not self._releasing:
            return
        text = self._adapter.text(chunk)
        recent = max(len(self._text) - _NEAR_A_MARK, self._checked)
        self._text += text or ""
        self._pieces.append(text or "")
        if (
            text is None
            or self._dropped + len(self._text) > MAX_RELEASED_CHARACTERS + _SEARCH_EVERY
        ):
            yield from self.stop()
        elif (
            _MAY_END_A_SENTENCE.search(self._text, recent)
            or len(self._text) - self._searched >= _SEARCH_EVERY
        ):
            yield from self._release_sentences()

    def stop(self) -> Steps[None]:
        """Release the last complete sentences, so that it doesn't matter where chunks ended."""
        if self._releasing:
            yield from self._release_sentences()
        self._releasing = False

    def _release_sentences(self) -> Steps[None]:
        if self._searched == len(self._text):
            return
        self._searched = len(self._text)
        for end in self._sentence_ends():
            if self._dropped + end > MAX_RELEASED_CHARACTERS:
                break
            part = replace(self._request, response=self._text[:end], start=self._checked)
            if context := self._adapter.context_so_far():
                part = part.with_context(context)
            result = yield Check(part, partial=True)
            if not _may_go_out(result):
                self._releasing = False
                return
            self._checked = end
            self._awaits_a_claim &= not result.claims
            if not self._awaits_a_claim and not (self._trims and ends_in_lead(self._text[:end])):
                count = self._dropped + end - self._released
                yield Deliver(self._take_characters(self._held, count))
                self._released += count
        if self._checked - self._shortened_at >= _SHORTEN_EVERY:
            self._shorten()

    def _shorten(self) -> None:
        text = shortened(self._text, self._checked)
        dropped = len(self._text) - len(text)
        self._text, self._searched = text, len(text)
        self._dropped += dropped
        self._checked -= dropped
        self._shortened_at = self._checked

    @property
    def has_begun(self) -> bool:
        return self._released > 0

    def held_chunks(self) -> list[Chunk]:
        """Return the chunks that have not gone out."""
        return list(self._held)

    def continued_with(self, chunks: list[Chunk]) -> list[Chunk]:
        """Return the chunks with which another response continues what has gone out.

        If it begins with the same text, that is its rest. Otherwise it follows whole, as a new
        paragraph.
        """
        texts = [self._adapter.text(chunk) for chunk in chunks]
        if None in texts or not "".join(filter(None, texts)).startswith(self._sent):
            return self._adapter.resumed(as_new_paragraph(self._adapter, chunks))
        rest = deque(chunks)
        self._take_characters(rest, self._released)
        return self._adapter.resumed(list(rest))

    @property
    def _sent(self) -> str:
        return "".join(self._pieces)[: self._released]

    def _sentence_ends(self) -> list[int]:
        if not _MAY_END_A_SENTENCE.search(self._text, self._checked):
            return []
        if (settled := settled_end(self._text)) <= self._checked:
            return []
        ends = {sentence.sentence_span[1] for sentence in split_sentences(self._text)}
        return sorted(end for end in ends if self._checked < end <= settled)

    def _take_characters(self, chunks: deque[Chunk], count: int) -> list[Chunk]:
        taken = []
        while count > 0:
            chunk = chunks.popleft()
            length = len(self._adapter.text(chunk) or "")
            if length > count:
                chunk, tail = self._adapter.cut(chunk, count)
                chunks.appendleft(tail)
            taken.append(chunk)
            count -= length
        return taken


def as_new_paragraph(adapter: StreamAdapter[Chunk], chunks: list[Chunk]) -> list[Chunk]:
    """Return the chunks with a blank line before their first text."""
    for at, chunk in enumerate(chunks):
        if text := adapter.text(chunk):
            return [*chunks[:at], adapter.with_text(chunk, f"\n\n{text}"), *chunks[at + 1 :]]
    return chunks


def _may_go_out(result: Result) -> bool:
    return result.status in ("adherent", "abstained") and all(
        claim.adheres and credit(claim) >= result.threshold for claim in result.claims
    )
