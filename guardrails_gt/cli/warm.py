"""`guardrails-gt warm` fetches and builds the models."""

from pathlib import Path
from typing import Annotated

import typer

from guardrails_gt.cli import _options as options
from guardrails_gt.cli._output import print_json, say


def warm(
    to: Annotated[
        Path | None, typer.Option(help="The folder for GUARDRAILS_GT_MODELS. Made if missing.")
    ] = None,
    as_json: options.AsJson = False,
    fast: Annotated[
        bool, typer.Option("--fast", help="Get the model of LocalJudge(fast=True) instead.")
    ] = False,
    config: Annotated[
        Path | None, typer.Option(help="Get the models that this settings file's guards use.")
    ] = None,
    language: Annotated[
        list[str] | None,
        typer.Option(help="Also get the models for this language, such as de. Can be repeated."),
    ] = None,
) -> None:
    """Fetch and build the models, so that no check has to. Mends damaged ones."""
    from guardrails_gt._models import embedder
    from guardrails_gt._models.builds import FOLDER_VARIABLE
    from guardrails_gt.judges.local import model, weights
    from guardrails_gt.text.language import has_other_language, read_codes

    judges, languages = _needs_of(config) if config else ({False}, ())
    sizes = [weights.SMALL if each else weights.LARGE for each in ({True} if fast else judges)]
    multilingual = has_other_language(read_codes([*languages, *(language or ())]))
    built = [embedder.prepare_files(to), *(model.prepare_files(size, to) for size in sizes)]
    if multilingual:
        built.append(embedder.prepare_files(to, multilingual=True))
        built.append(model.prepare_files(weights.MULTILINGUAL, to))
    built = [each.resolve() for each in built]
    if as_json:
        print_json({"folder": built[0].parent, "models": [each.name for each in built]})
        return
    say(f"The models are ready in {built[0].parent}")
    if to is not None:
        say(f"To use them with no network, set {FOLDER_VARIABLE} to that folder.")


def _needs_of(config: Path) -> tuple[set[bool], tuple[str, ...]]:
    """Return the `fast` option of each of a file's local judges, and the languages to warm."""
    from guardrails_gt.config import load_settings

    settings = load_settings(config)
    judges = [settings.guard(name).judge for name in settings.guard_names]
    local = [each for each in judges if each.asks_the_local_judge]
    return {each.kind == "fast" for each in local}, settings.server.warm_languages
