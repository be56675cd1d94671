"""Which model requests may leave the computer, and in what form.

OpenRouter has many ways to send content elsewhere than the pinned providers (fallback models,
plugins, server-side tools, PDF readers, model suffixes), and gains more. So this lists what is
known to be harmless, and the request that leaves is built afresh from it.
"""

from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json, to_json

from core.errors import Refusal
from core.link.work import Models

MAX_REQUEST_BYTES = 16 * 1024 * 1024
# Parsing holds the whole daemon up, and its time and memory go by the number of values.
MAX_VALUES = 500_000

PASSED_FIELDS = {
    "frequency_penalty",
    "include_reasoning",
    "logit_bias",
    "logprobs",
    "max_completion_tokens",
    "max_tokens",
    "min_p",
    "parallel_tool_calls",
    "presence_penalty",
    "reasoning",
    "reasoning_effort",
    "repetition_penalty",
    "response_format",
    "seed",
    "stop",
    "stream",
    "temperature",
    "top_k",
    "top_logprobs",
    "top_p",
    "verbosity",
}
CHECKED_FIELDS = {"messages", "model", "n", "tool_choice", "tools"}
# Clients send these unasked, and the answer is the same without them.
DROPPED_FIELDS = {
    "metadata",
    "prompt_cache_key",
    "provider",
    "safety_identifier",
    "store",
    "stream_options",
    "usage",
    "user",
}
MESSAGE_FIELDS = {
    "cache_control",
    "name",
    "reasoning",
    "reasoning_content",
    "reasoning_details",
    "role",
    "tool_call_id",
    "tool_calls",
}
IMAGE_PREFIXES = tuple(f"data:image/{kind};base64," for kind in ("png", "jpeg", "webp", "gif"))

Json = dict[str, Any]


@dataclass(frozen=True)
class Admitted:
    body: bytes
    model: str
    max_output_tokens: int | None


def allowed_models(models: Models) -> list[str]:
    return list(dict.fromkeys([models.main, models.cheap, *models.others]))


def admit(body: bytes, models: Models) -> Admitted:
    """The chat completion request to send in the place of `body`, or a Refusal."""
    if len(body) > 2 * MAX_VALUES and sum(map(body.count, b",[{")) > MAX_VALUES:
        raise Refusal(f"a request may hold at most {MAX_VALUES:,} commas and brackets")
    try:
        request = _object(from_json(body, allow_inf_nan=False), "the request")
    except ValueError as error:
        raise Refusal(f"the request is not JSON: {error}") from error
    if unknown := request.keys() - PASSED_FIELDS - CHECKED_FIELDS - DROPPED_FIELDS:
        raise Refusal(f"these fields are not admitted: {', '.join(sorted(unknown))[:200]}")
    if request.get("model") not in allowed_models(models):
        raise Refusal(f"the model must be one of: {', '.join(allowed_models(models))}")
    if request.get("n") not in (None, 1):
        raise Refusal("n must be 1")
    if not models.providers:
        raise Refusal("no model provider is listed for this employee; tell the operator")
    admitted = _pick(request, PASSED_FIELDS)
    admitted["model"] = request["model"]
    admitted["messages"] = [_message(item) for item in _list(request.get("messages"), "messages")]
    if request.get("tools") is not None:
        admitted["tools"] = [_function(tool) for tool in _list(request["tools"], "tools")]
    if (choice := request.get("tool_choice")) is not None:
        admitted["tool_choice"] = (
            choice if choice in ("auto", "none", "required") else _function(choice)
        )
    admitted["provider"] = {
        "only": models.providers,
        "order": models.providers,
        "allow_fallbacks": False,
        "data_collection": "deny",
        "zdr": True,
    }
    return Admitted(to_json(admitted), request["model"], _output_limit(request))


def _output_limit(request: Json) -> int | None:
    given = [request.get(name) for name in ("max_tokens", "max_completion_tokens")]
    limits = [limit for limit in given if limit is not None]
    if not all(type(limit) is int and limit > 0 for limit in limits):
        raise Refusal("max_tokens must be a whole number above 0")
    return max(limits, default=None)


def _message(value: object) -> Json:
    message = _object(value, "a message")
    content = message.get("content")
    if content is not None and not isinstance(content, str):
        content = [_part(part) for part in _list(content, "a message's content")]
    return _pick(message, MESSAGE_FIELDS) | {"content": content}


def _part(value: object) -> Json:
    part = _object(value, "a part of a message")
    if part.get("type") == "text":
        return _pick(part, {"type", "text", "cache_control"})
    if part.get("type") == "image_url":
        image = _object(part.get("image_url"), "image_url")
        if isinstance(image.get("url"), str) and image["url"].startswith(IMAGE_PREFIXES):
            return {"type": "image_url", "image_url": _pick(image, {"url", "detail"})}
    raise Refusal("a message may hold only text, and PNG, JPEG, WebP or GIF images as data: URLs")


def _function(value: object) -> Json:
    tool = _object(value, "a tool")
    if tool.get("type") != "function":
        raise Refusal("only tools of type 'function' are admitted")
    return _pick(tool, {"type", "function", "cache_control"})


def _pick(source: Json, names: set[str]) -> Json:
    return {name: value for name, value in source.items() if name in names}


def _object(value: object, what: str) -> Json:
    if not isinstance(value, dict):
        raise Refusal(f"{what} must be an object")
    return value


def _list(value: object, what: str) -> list[object]:
    if not isinstance(value, list):
        raise Refusal(f"{what} must be a list")
    return value
