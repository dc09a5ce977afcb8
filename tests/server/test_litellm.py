"""The calls are shaped like LiteLLM's. tests/on_request has the real gateway."""

import pytest

from guardrails_gt import Policy
from tests.support.marked_drafts import APPROVED, DRAFT, GOOD, OPENING, QUESTION
from tests.support.service import LITELLM, error_of

BLOCKED = {"action": "BLOCKED", "blocked_reason": Policy().fallback}


def hook(service, input_type, *, id="1", key="a", options=None, **fields):
    return service.post(
        LITELLM,
        input_type=input_type,
        litellm_call_id=id,
        litellm_version="1.108.22",
        images=None,
        request_data={"user_api_key_hash": key},
        additional_provider_specific_params={"reference": APPROVED, **(options or {})},
        **fields,
    )


def rewritten(*texts):
    return {"action": "GUARDRAIL_INTERVENED", "texts": list(texts)}


@pytest.mark.parametrize(
    ("action", "answer"),
    [
        ("flag", {"action": "NONE"}),
        ("block", BLOCKED),
        ("retry", BLOCKED),
        ("replace", rewritten(APPROVED, APPROVED)),
        ("trim", rewritten(GOOD, f"{OPENING} Enjoy your shopping at our store.")),
    ],
)
def test_each_action_has_its_answer(service, action, answer):
    service.use(on_drift=action)
    assert hook(service, "response", texts=[GOOD, DRAFT]).json() == answer
    assert hook(service, "response", texts=[GOOD]).json() == {"action": "NONE"}
    assert len(service.outcomes) == 2


@pytest.mark.parametrize(
    ("action", "fields"),
    [
        ("trim", {"options": {"rewrite": False}}),
        ("replace", {"options": {"rewrite": False}}),
        ("replace", {"tool_calls": [{"function": {"name": "refund"}}]}),
    ],
)
def test_what_cannot_be_rewritten_is_blocked_and_recorded_so(service, action, fields):
    assert hook(service.use(on_drift=action), "response", texts=[DRAFT], **fields).json() == BLOCKED
    assert service.outcomes[0].action == "block"


def test_the_first_call_leaves_the_conversation_for_the_second_of_the_same_key(service):
    messages = [
        {"role": "system", "content": "Help."},
        {"role": "user", "content": QUESTION},
        {"role": "user", "content": [{"type": "text", "text": "Are you sure?"}]},
        {"role": "tool", "tool_call_id": "1", "content": "Order 7 is unused."},
    ]
    first = hook(service.use(), "request", id="2", texts=[DRAFT], structured_messages=messages)
    assert first.json() == {"action": "NONE"} and not service.judge.cases
    hook(service, "response", id="2", texts=[GOOD])
    hook(service, "response", id="2", key="b", texts=[GOOD])
    same, other = service.judge.cases
    assert (same.question, same.context) == ("Are you sure?", ("Order 7 is unused.",))
    assert same.history == (("user", QUESTION),) and other.question is None


def test_a_bare_tool_call_passes_and_a_mistyped_option_does_not(service):
    assert hook(service.use(), "response", texts=[], tool_calls=[{}]).json() == {"action": "NONE"}
    answer = hook(service, "response", texts=[GOOD], options={"gaurd": "a"})
    assert error_of(answer, 400)["param"] == "additional_provider_specific_params.gaurd"
