"""Which model requests may leave the computer, and in what form.

OpenRouter has many ways to send content elsewhere than the pinned providers (fallback models,
plugins, server-side tools, PDF readers, model suffixes), and gains more. So this lists what is
known to be harmless, and the request that leaves is built afresh from it. A `Raw` value is checked
to be JSON and copied unread, which keeps a long conversation quick.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, Meta, Raw, Struct, UnsetType

from core.errors import Refusal
from core.link.work import Models

MAX_REQUEST_BYTES = 16 * 1024 * 1024
# Parsing holds the whole daemon up, and its time and memory go by the number of values.
MAX_VALUES = 500_000

Passed = Raw | UnsetType
Tokens = Annotated[int, Meta(gt=0)] | None


class Text(Struct, tag="text"):
    text: Raw
    cache_control: Passed = UNSET


class ImageUrl(Struct):
    url: Annotated[str, Meta(pattern=r"^data:image/(png|jpeg|webp|gif);base64,")]
    detail: Passed = UNSET


class Image(Struct, tag="image_url"):
    image_url: ImageUrl


class Message(Struct):
    role: str
    content: Raw = Raw(b"null")
    cache_control: Passed = UNSET
    name: Passed = UNSET
    reasoning: Passed = UNSET
    reasoning_content: Passed = UNSET
    reasoning_details: Passed = UNSET
    tool_call_id: Passed = UNSET
    tool_calls: Passed = UNSET


class Function(Struct):
    type: Literal["function"]
    function: Raw
    cache_control: Passed = UNSET


class Request(Struct, forbid_unknown_fields=True, omit_defaults=True):
    model: str
    messages: list[Message]
    tools: list[Function] | None = None
    tool_choice: Literal["auto", "none", "required"] | Function | None = None
    n: Literal[1] | None = None
    max_tokens: Tokens = None
    max_completion_tokens: Tokens = None
    provider: Passed = UNSET  # Always replaced.

    frequency_penalty: Passed = UNSET
    include_reasoning: Passed = UNSET
    logit_bias: Passed = UNSET
    logprobs: Passed = UNSET
    min_p: Passed = UNSET
    parallel_tool_calls: Passed = UNSET
    presence_penalty: Passed = UNSET
    reasoning: Passed = UNSET
    reasoning_effort: Passed = UNSET
    repetition_penalty: Passed = UNSET
    response_format: Passed = UNSET
    seed: Passed = UNSET
    stop: Passed = UNSET
    stream: Passed = UNSET
    temperature: Passed = UNSET
    top_k: Passed = UNSET
    top_logprobs: Passed = UNSET
    top_p: Passed = UNSET
    verbosity: Passed = UNSET


class AsAsked(Request):
    """Clients send these unasked, and the answer is the same without them."""

    metadata: Passed = UNSET
    prompt_cache_key: Passed = UNSET
    safety_identifier: Passed = UNSET
    store: Passed = UNSET
    stream_options: Passed = UNSET
    usage: Passed = UNSET
    user: Passed = UNSET


@dataclass(frozen=True)
class Admitted:
    body: bytes
    model: str
    max_output_tokens: int | None


def allowed_models(models: Models) -> list[str]:
    return list(dict.fromkeys([models.main, models.cheap]))


def admit(body: bytes, models: Models) -> Admitted:
    """The chat completion request to send in the place of `body`, or a Refusal."""
    request = _read(body)
    if request.model not in allowed_models(models):
        raise Refusal(f"the model must be one of: {', '.join(allowed_models(models))}")
    if not models.providers:
        raise Refusal("no model provider is listed for this employee; tell the operator")
    request.provider = _raw(
        {
            "only": models.providers,
            "order": models.providers,
            "allow_fallbacks": False,
            "data_collection": "deny",
            "zdr": True,
        }
    )
    limit = max(request.max_tokens or 0, request.max_completion_tokens or 0) or None
    return Admitted(msgspec.json.encode(request), request.model, limit)


def _read(body: bytes) -> Request:
    if len(body) > 2 * MAX_VALUES and sum(map(body.count, b",[{")) > MAX_VALUES:
        raise Refusal(f"a request may hold at most {MAX_VALUES:,} commas and brackets")
    try:
        # Raw text is not checked for this, and another reader might find its end elsewhere.
        body.decode()
        asked = msgspec.json.decode(body, type=AsAsked)
        for message in asked.messages:
            if memoryview(message.content)[0] != ord('"'):
                parts = msgspec.json.decode(message.content, type=list[Text | Image] | None)
                message.content = _raw(parts)
    except (ValueError, RecursionError) as error:
        raise Refusal(
            f"the request is not admitted: {str(error)[:200]}. It may hold text, images as data: "
            "URLs, tools of type 'function' and sampling settings."
        ) from error
    return Request(*(getattr(asked, name) for name in Request.__struct_fields__))


def _raw(value: object) -> Raw:
    return Raw(msgspec.json.encode(value))
