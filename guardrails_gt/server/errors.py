"""Every failure of a request, as an error in OpenAI's shape."""

import json
import logging
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from fastapi import Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from guardrails_gt.errors import UsageError

logger = logging.getLogger("guardrails_gt")

RETRY_AFTER_SECONDS = 1
# What the adapters raise where JSON has another type than the API gives it.
WRONG_SHAPE = (AttributeError, LookupError, RecursionError, TypeError)
_MOST_PROBLEMS = 5
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class ErrorDetail(BaseModel):
    """What went wrong. `code` is for programs, and `param` names the field at fault."""

    message: str
    type: str
    param: str | None
    code: str | None


class ErrorBody(BaseModel):
    """An error, in the shape of OpenAI's."""

    error: ErrorDetail


class ApiError(Exception):
    """Ends a request with this status. The message holds no text of a model."""

    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        *,
        param: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        kind = _TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
        self.status = status
        self.headers = headers
        self.detail = {"message": message, "type": kind, "param": param, "code": code}
        self.body: object = {"error": self.detail}

    def response(self) -> Response:
        return json_response(self.body, self.status, self.headers)


def json_response(
    body: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    # Starlette's own JSON refuses half an emoji, and a log probability of minus infinity.
    return Response(json.dumps(body), status, headers, "application/json")


def overloaded(cause: str) -> ApiError:
    headers = {"retry-after": str(RETRY_AFTER_SECONDS)}
    return ApiError(429, "overloaded", f"{cause} Try again shortly.", headers=headers)


@contextmanager
def reading_request() -> Iterator[None]:
    """Refuse a request in which something that the guard reads has a wrong type."""
    try:
        yield
    except WRONG_SHAPE:
        message = "The messages, tools or response format are not in the form of OpenAI's API."
        raise ApiError(400, "invalid_request", message) from None


def as_api_error(error: Exception) -> ApiError:
    """Return what the caller is told of an exception. One that we didn't expect is logged."""
    match error:
        case ApiError():
            return error
        case UsageError():
            return ApiError(400, "invalid_request", str(error))
        case RequestValidationError():
            return _invalid_body(error)
        case HTTPException(status_code=404):
            return ApiError(
                404,
                "unknown_route",
                "There is no such route. The proxy passes on only what it can guard: "
                "POST /v1/chat/completions, POST /v1/responses and GET /v1/models. "
                "Send other requests to the upstream itself.",
            )
        case HTTPException(status_code=405):
            message = "This route takes another method."
            return ApiError(405, "method_not_allowed", message, headers=error.headers)
        case HTTPException():
            message = "The body can't be read. Send JSON in UTF-8, and nest it less deeply."
            return ApiError(error.status_code, "invalid_json", message)
    log_failure("A request failed", error)
    return ApiError(500, "internal_error", "The service failed. Its log says where.")


def log_failure(what: str, error: Exception) -> None:
    """Log where an exception was raised. Its message is left out, since it may quote a response."""
    where = "".join(traceback.format_tb(error.__traceback__))
    logger.error("%s with %s:\n%s", what, type(error).__name__, where.rstrip())


def _invalid_body(error: RequestValidationError) -> ApiError:
    problems: dict[str, str] = {}
    for each in error.errors():
        if each["type"] == "json_invalid":
            cause = f"{each['ctx']['error']} (character {each['loc'][-1]})"
            return ApiError(400, "invalid_json", f"The body is not valid JSON: {cause}.")
        field = ".".join(map(str, _keys(each["loc"][1:], error.body, each["type"] == "missing")))
        cause = "There is no such field" if each["type"] == "extra_forbidden" else each["msg"]
        problems.setdefault(field[:100], cause if field else "It should be a JSON object")
    lines = [f"{field or 'The body'}: {cause}." for field, cause in problems.items()]
    param = next(iter(problems)) or None
    return ApiError(400, "invalid_request", " ".join(lines[:_MOST_PROBLEMS]), param=param)


def _keys(location: tuple[Any, ...], value: Any, is_missing: bool) -> list[Any]:
    """Return the parts of pydantic's location that are in the body. It also names union members."""
    keys = []
    for part in location[:-1] if is_missing else location:
        is_index = isinstance(value, list) and isinstance(part, int)
        if is_index or (isinstance(value, dict) and part in value):
            keys.append(part)
            value = value[part]
    return [*keys, *location[-1:]] if is_missing else keys
