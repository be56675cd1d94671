"""Hetzner's error codes, and the HTTP status that each comes with."""

from typing import Any

STATUS_OF_CODE = {
    "json_error": 400,
    "unauthorized": 401,
    "token_readonly": 401,
    "forbidden": 403,
    "maintenance": 403,
    "resource_limit_exceeded": 403,
    "not_found": 404,
    "method_not_allowed": 405,
    "conflict": 409,
    "uniqueness_error": 409,
    "deprecated_api_endpoint": 410,
    "resource_unavailable": 412,
    "invalid_input": 422,
    "placement_error": 422,
    "floating_ip_assigned": 422,
    "ip_not_available": 422,
    "must_be_unassigned": 422,
    "networks_overlap": 422,
    "no_subnet_available": 422,
    "server_already_attached": 422,
    "server_not_attached_to_network": 422,
    "server_not_stopped": 422,
    "locked": 423,
    "protected": 423,
    "rate_limit_exceeded": 429,
    "server_error": 500,
    "bad_gateway": 502,
    "unavailable": 503,
    "timeout": 504,
}


class ApiError(Exception):
    def __init__(self, code: str, message: str, details: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.status = STATUS_OF_CODE[code]
        self.body = {"error": {"code": code, "message": message, "details": details}}


def invalid(field: str, reason: str) -> ApiError:
    details = {"fields": [{"name": field, "messages": [reason]}]}
    return ApiError("invalid_input", f"invalid input in field '{field}': {reason}", details)


def over_quota(name: str) -> ApiError:
    return ApiError(
        "resource_limit_exceeded", f"{name.replace('_', ' ')} reached", {"limits": [{"name": name}]}
    )
