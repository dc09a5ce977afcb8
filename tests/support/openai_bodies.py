"""A scripted reply, and what it looks like on the wire in each of OpenAI's formats."""

import json
import re
import threading


class Reply:
    """One text for each choice; None or no text at all for a bare tool call or a refusal.

    `tool_calls` are (name, arguments) pairs, and `usage` is (input, output) tokens or None.
    `extra` is merged into each chat message or `output_text` part. A stream sends the text word
    by word, or `piece` characters at a time. Once it has sent the text `pause_after`, it waits for
    `resume.set()`; once it has sent `cut_after`, it ends with no closing event.
    """

    def __init__(
        self,
        *texts,
        tool_calls=(),
        refusal=None,
        reasoning=None,
        finish_reason=None,
        usage=(11, 7),
        extra=None,
        piece=None,
        pause_after=None,
        cut_after=None,
    ):
        self.texts = texts or (None,)
        self.tool_calls = [(name, json.dumps(arguments)) for name, arguments in tool_calls]
        self.refusal = refusal
        self.reasoning = reasoning
        self.finish_reason = finish_reason or ("tool_calls" if tool_calls else "stop")
        self.usage = usage
        self.extra = extra or {}
        self.piece = piece
        self.pause_after = pause_after
        self.cut_after = cut_after
        self.resume = threading.Event()

    def pieces(self, text):
        pattern = f".{{1,{self.piece}}}" if self.piece else r"\s*\S+|\s+"
        return re.findall(pattern, text or "", re.DOTALL)


def text_added(event):
    if event.get("type") == "response.output_text.delta":
        return event["delta"]
    return "".join(choice["delta"].get("content") or "" for choice in event.get("choices", ()))


def _logprobs(pieces):
    return [
        {"token": piece, "logprob": -0.1, "bytes": list(piece.encode()), "top_logprobs": []}
        for piece in pieces
    ]


def chat_completion(reply, asked, number):
    def choice(index, text):
        message = {"role": "assistant", "content": text, "refusal": reply.refusal, **reply.extra}
        if reply.reasoning:
            message["reasoning_content"] = reply.reasoning
        if reply.tool_calls:
            message["tool_calls"] = [
                {"id": f"call_{number}_{at}", "type": "function", "function": function}
                for at, (name, arguments) in enumerate(reply.tool_calls)
                for function in [{"name": name, "arguments": arguments}]
            ]
        logprobs = {"content": _logprobs(reply.pieces(text))} if asked.get("logprobs") else None
        ending = {"finish_reason": reply.finish_reason, "logprobs": logprobs}
        return {"index": index, "message": message, **ending}

    body = {
        "id": f"chatcmpl-{number}",
        "object": "chat.completion",
        "created": 1,
        "model": asked.get("model", "stand-in"),
        "choices": [choice(index, text) for index, text in enumerate(reply.texts)],
    }
    if reply.usage:
        read, written = reply.usage
        tokens = {"prompt_tokens": read, "completion_tokens": written}
        body["usage"] = {**tokens, "total_tokens": read + written}
    return body


def chat_chunks(reply, asked, number):
    whole = chat_completion(reply, asked, number)
    usage = whole.pop("usage", None)
    each = [list(_choice_deltas(reply, choice)) for choice in whole["choices"]]
    head = {**whole, "object": "chat.completion.chunk"}
    # The choices take turns, as they do on a real server.
    for step in range(max(map(len, each))):
        yield from ({**head, "choices": [deltas[step]]} for deltas in each if step < len(deltas))
    if usage and (asked.get("stream_options") or {}).get("include_usage"):
        yield {**head, "choices": [], "usage": usage}


def _choice_deltas(reply, choice):
    def part(delta, **more):
        return {"index": choice["index"], "delta": delta, "finish_reason": None, **more}

    message = choice["message"]
    yield part({"role": "assistant", "content": None if message["content"] is None else ""})
    yield from (part({"reasoning_content": piece}) for piece in reply.pieces(reply.reasoning))
    for piece in reply.pieces(message["content"]):
        logprobs = choice["logprobs"] and {"content": _logprobs([piece])}
        yield part({"content": piece}, logprobs=logprobs)
    yield from (part({"refusal": piece}) for piece in reply.pieces(reply.refusal))
    if reply.extra:
        yield part(reply.extra)
    for index, call in enumerate(message.get("tool_calls", ())):
        opening = {**call, "index": index, "function": {**call["function"], "arguments": ""}}
        yield part({"tool_calls": [opening]})
        for piece in reply.pieces(call["function"]["arguments"]):
            yield part({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield part({}, finish_reason=choice["finish_reason"])


def response(reply, asked, number):
    """Here several texts are several messages of one response."""
    output = []
    if reply.reasoning:
        summary = [{"type": "summary_text", "text": reply.reasoning}]
        output.append({"type": "reasoning", "id": f"rs_{number}", "summary": summary})
    wants_logprobs = "message.output_text.logprobs" in (asked.get("include") or ())
    parts = [
        {"type": "output_text", "text": text, "annotations": [], "logprobs": logprobs} | reply.extra
        for text in reply.texts
        if text is not None
        for logprobs in [_logprobs(reply.pieces(text)) if wants_logprobs else []]
    ]
    if reply.refusal:
        parts.append({"type": "refusal", "refusal": reply.refusal})
    for at, part in enumerate(parts):
        message = {"type": "message", "id": f"msg_{number}_{at}", "role": "assistant"}
        output.append({**message, "status": "completed", "content": [part]})
    for at, (name, arguments) in enumerate(reply.tool_calls):
        ids = {"id": f"fc_{number}_{at}", "call_id": f"call_{number}_{at}"}
        call = {"type": "function_call", "name": name, "arguments": arguments}
        output.append({**call, **ids, "status": "completed"})
    cut_short = reply.finish_reason == "length"
    body = {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 1,
        "model": asked.get("model", "stand-in"),
        "status": "incomplete" if cut_short else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if cut_short else None,
        "instructions": asked.get("instructions"),
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }
    if reply.usage:
        read, written = reply.usage
        body["usage"] = {
            "input_tokens": read,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": read + written,
        }
    return body


def response_events(reply, asked, number):
    whole = response(reply, asked, number)
    begun = {**whole, "status": "in_progress", "output": [], "usage": None}
    events = [("created", {"response": begun}), ("in_progress", {"response": begun})]
    for index, item in enumerate(whole["output"]):
        events += _item_events(reply, item, index)
    events.append((whole["status"], {"response": whole}))
    for sequence_number, (name, fields) in enumerate(events):
        yield {"type": f"response.{name}", "sequence_number": sequence_number, **fields}


def _item_events(reply, item, index):
    where = {"item_id": item["id"], "output_index": index}
    blank = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
    yield "output_item.added", {"output_index": index, "item": item | blank}
    for at, part in enumerate(item.get("content", ())):
        yield from _part_events(reply, part, {**where, "content_index": at})
    if item["type"] == "function_call":
        for piece in reply.pieces(item["arguments"]):
            yield "function_call_arguments.delta", {**where, "delta": piece}
        called = {"name": item["name"], "arguments": item["arguments"]}
        yield "function_call_arguments.done", where | called
    yield "output_item.done", {"output_index": index, "item": item}


def _part_events(reply, part, where):
    kind = part["type"]
    key = "text" if kind == "output_text" else "refusal"
    blank = {"annotations": [], "logprobs": []} if key == "text" else {}
    yield "content_part.added", {**where, "part": {**part, **blank, key: ""}}
    for piece in reply.pieces(part[key]):
        logprobs = _logprobs([piece]) if part.get("logprobs") else []
        yield f"{kind}.delta", {**where, "delta": piece, "logprobs": logprobs}
    for at, annotation in enumerate(part.get("annotations", ())):
        added = {"annotation_index": at, "annotation": annotation}
        yield "output_text.annotation.added", where | added
    yield f"{kind}.done", {**where, key: part[key], "logprobs": part.get("logprobs", [])}
    yield "content_part.done", {**where, "part": part}
