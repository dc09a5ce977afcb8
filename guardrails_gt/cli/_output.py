"""Prints users' text so that it can't move the cursor, set colours or act as markup."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum

from pydantic_core import to_jsonable_python
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.text import Text

from guardrails_gt.types import Result

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_STYLES = {
    "adherent": "green",
    "supported": "green",
    "drifted": "red",
    "contradicted": "red",
    "error": "red",
}


class Exit(IntEnum):
    FINE = 0
    DRIFT = 1
    WRONG_USAGE = 2
    COULD_NOT_JUDGE = 3


def plain(text: object, style: str = "") -> Text:
    """Return text for a line or a table cell, with control characters spelled out."""
    lines = str(text).replace("\r\n", "\n")
    return Text(_CONTROL.sub(lambda found: ascii(found[0])[1:-1], lines), style)


def console(*, stderr: bool = False) -> Console:
    """Return a console that interprets no markup, for tables and progress bars."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextmanager
def progress_bar(title: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Show a progress bar on a terminal, and yield the function that advances it."""
    with _bar() as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.advance(task, done)


@contextmanager
def progress_of(title: str) -> Iterator[Callable[[int, int], None]]:
    """Show a progress bar, and yield the function that sets how much is done, and of what total."""
    with _bar() as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _bar() -> Progress:
    screen = console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    return Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal)


def say(*parts: str | Text, stderr: bool = False) -> None:
    """Print the parts as one line."""
    line = Text.assemble(*(part if isinstance(part, Text) else plain(part) for part in parts))
    console(stderr=stderr).print(line, soft_wrap=True)


def complain(message: str) -> None:
    say(plain("Error: ", "red"), message, stderr=True)


def print_json(value: object) -> None:
    print(json.dumps(to_jsonable_python(value), indent=2))


def show_result(result: Result) -> None:
    """Print a check's status, and then each claim with its reason and evidence."""
    score = "" if result.score is None else f"  score {result.score:.2f}"
    say(_coloured(result.status), score, f"  threshold {result.threshold:g}" if score else "")
    if result.error:
        say(f"  {result.error.kind}: {result.error.message}")
    if result.match:
        caveat = "" if result.match.confident else " (not a confident match)"
        say("  reference: ", ", ".join(each.id for each in result.references), caveat)
    for claim in result.claims:
        marked = plain(claim.text, "" if claim.adheres else "bold underline")
        say("  ", _coloured(claim.verdict), f" ({claim.confidence}): ", marked)
        if not claim.adheres:
            say("    reason:   ", claim.reason)
        if claim.evidence:
            say("    evidence: ", plain(claim.evidence, "italic"))
        if claim.chunk is not None:
            say("    from:     ", claim.chunk_name or f"context {claim.chunk + 1}")
    for fact in result.missing or ():
        say("  ", _coloured("missing"), ": ", fact)
    if measures := result.correctness:
        say(
            f"  precision {measures.precision:.2f}  recall {measures.recall:.2f}"
            f"  F1 {measures.f1:.2f}  coverage {measures.coverage:.2f}"
        )


def _coloured(word: str) -> Text:
    return plain(word, _STYLES.get(word, "yellow"))
