"""Whatever is public stays working for good. Lines may be added to public_api.txt; none may go."""

import inspect
from pathlib import Path
from typing import Literal, get_args, get_origin

import pydantic
import typer.main
from prometheus_client import CollectorRegistry

import guardrails_gt
from guardrails_gt import cli, curation, evaluation, testing
from guardrails_gt.integrations.wrapping import Wrapping
from guardrails_gt.server.app import create_app
from guardrails_gt.server.guards import Reloader
from guardrails_gt.server.metrics import requests_counter
from guardrails_gt.server.service import Service


def signature(name, function):
    for at, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else at
        need = "required" if parameter.default is parameter.empty else "optional"
        yield f"{name}({parameter.name}): {place}, {need}"


def describe(name, value):
    yield name
    if get_origin(value) is Literal:
        yield from (f"{name}: {word}" for word in get_args(value))
        return
    if not inspect.isclass(value):
        yield from signature(name, value)
        return
    if issubclass(value, pydantic.BaseModel):
        yield from (f"{name}.{field}" for field in value.model_fields)
    inherited = vars(Wrapping) if value is guardrails_gt.Guard else {}
    for member, attribute in {**inherited, **vars(value)}.items():
        if member in ("__init__", "__call__") or not member.startswith(("_", "model_")):
            yield f"{name}.{member}"
            if inspect.isfunction(function := getattr(attribute, "__func__", attribute)):
                yield from signature(f"{name}.{member}", function)


def commands(name, command):
    yield from (f"{name} {option}" for parameter in command.params for option in parameter.opts)
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {word}", inner)


def service_api():
    schema = create_app(Service(Reloader(None, {}))).openapi()
    for path, methods in schema["paths"].items():
        yield from (f"{method.upper()} {path}" for method in methods)
    for name in ("CheckRequest", "EnforceRequest", "Enforced", "ProxyOptions", "LiteLLMOptions"):
        yield from (f"{name}.{key}" for key in schema["components"]["schemas"][name]["properties"])
    yield from (f"{family.type} {family.name}" for family in requests_counter().describe())


def public_api():
    for module in (guardrails_gt, curation, evaluation, testing):
        for name in module.__all__:
            yield from describe(f"{module.__name__}.{name}", getattr(module, name))
    yield from commands("guardrails-gt", typer.main.get_command(cli.app))
    guardrails_gt.Guard(registry=(registry := CollectorRegistry()))
    yield from (f"{family.type} {family.name}" for family in registry.collect())
    yield from service_api()


def test_the_public_names_and_signatures_are_the_pinned_ones():
    pinned = Path(__file__).with_name("public_api.txt").read_text().splitlines()
    assert set(public_api()) == set(pinned)
