"""Keys, generations and endpoints as OpenRouter shows them."""

from datetime import datetime
from typing import Any, get_args

from lab.services.openrouter.account import Generation, Key, Period
from lab.services.openrouter.completions import PROVIDERS

WORKSPACE_ID = "00000000-0000-4000-8000-000000000000"
# Fields that the real reply always has, and that mean nothing in the lab.
EMPTY_GENERATION_FIELDS = """
    app_id cache_discount external_user generation_time http_referer latency moderation_latency
    native_tokens_cached native_tokens_completion_images native_tokens_reasoning num_fetches
    num_input_audio_prompt num_media_completion num_media_prompt num_search_results preset_id
    provider_responses router service_tier upstream_id upstream_inference_cost user_agent
    web_search_engine
"""


def key(key: Key, now: datetime) -> dict[str, Any]:
    usage = {"usage": key.usage(None, now)}
    usage |= {f"usage_{period}": key.usage(period, now) for period in get_args(Period)}
    return {
        "hash": key.hash,
        "name": key.name,
        "label": f"{key.secret[:12]}...{key.secret[-3:]}",
        "disabled": key.disabled,
        "limit": key.limit,
        "limit_reset": key.limit_reset,
        "limit_remaining": key.remaining(now),
        "include_byok_in_limit": key.include_byok_in_limit,
        "created_at": key.created.isoformat(),
        "expires_at": key.expires_at and key.expires_at.isoformat(),
        "workspace_id": WORKSPACE_ID,
        "tags": [],
        **usage,
        **{f"byok_{name}": 0 for name in usage},
        **dict.fromkeys(["updated_at", "last_used_at", "creator_user_id", "external_user"]),
    }


def generation(generation: Generation) -> dict[str, Any]:
    finish_reason = generation.finish_reason if generation.delivered else None
    return dict.fromkeys(EMPTY_GENERATION_FIELDS.split()) | {
        "id": generation.id,
        "api_type": "completions",
        "created_at": generation.created.isoformat(),
        "model": generation.model,
        "provider_name": generation.provider,
        "streamed": generation.streamed,
        "cancelled": not generation.delivered,
        "finish_reason": finish_reason,
        "native_finish_reason": finish_reason,
        "tokens_prompt": generation.prompt_tokens,
        "tokens_completion": generation.completion_tokens,
        "native_tokens_prompt": generation.prompt_tokens,
        "native_tokens_completion": generation.completion_tokens,
        "total_cost": generation.cost,
        "usage": generation.cost,
        "is_byok": False,
        "origin": "",
        "data_region": "global",
        "workspace_id": WORKSPACE_ID,
    }


def endpoint(model: str, tag: str) -> dict[str, Any]:
    """The fields that name it. The real reply also has prices and statistics."""
    provider = PROVIDERS[tag.partition("/")[0]]
    return {"model_id": model, "tag": tag, "provider_name": provider, "context_length": 200_000}
