"""`guardrails-gt config` shows what a settings file comes to, and prints its JSON Schema."""

from pathlib import Path
from typing import Annotated

import typer

from guardrails_gt.cli._output import print_json

app = typer.Typer(help="Check a settings file, or print its JSON Schema.", no_args_is_help=True)


@app.command()
def show(
    file: Annotated[Path, typer.Argument(help="A settings file, such as guardrails.toml.")],
) -> None:
    """Check the file and the environment, and print the settings in force, without secrets."""
    from guardrails_gt.config import load_settings
    from guardrails_gt.config.guard import GuardSettings
    from guardrails_gt.config.policy import build_policy

    settings = load_settings(file)
    guards = {}
    for name in settings.guard_names:
        guard = settings.guard(name)
        policy = build_policy(guard.policy.given())
        guards[name] = guard.model_dump(mode="json", exclude_none=True) | {"policy": policy}
    rest = settings.model_dump(mode="json", exclude=set(GuardSettings.model_fields))
    print_json(rest | {"guards": guards})


@app.command()
def schema() -> None:
    """Print the JSON Schema of a settings file, for an editor."""
    from guardrails_gt.config import Settings

    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    print_json(dialect | Settings.model_json_schema())
