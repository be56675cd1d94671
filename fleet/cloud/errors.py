"""The cloud's errors, sorted by what the caller should do about them."""

import re

from hcloud import APIException

from core.errors import Refusal


class CloudError(Refusal):
    pass


class CloudBusy(CloudError):
    """Worth another try. The request may have taken effect, so look before repeating it."""


class CloudNotFound(CloudError):
    pass


class NoCapacity(CloudError):
    pass


class NotOffered(CloudError):
    """A server type is retired, or not sold in that location."""


class QuotaSpent(CloudError):
    pass


class ActionFailed(CloudError):
    """What it was making may exist all the same."""


_PASSING = {
    "bad_gateway", "conflict", "floating_ip_assigned", "ip_not_available", "locked", "maintenance",
    "must_be_unassigned", "rate_limit_exceeded", "server_error", "service_error", "timeout",
    "unavailable", "uniqueness_error",
}  # fmt: skip
_NO_CAPACITY = {"resource_unavailable", "placement_error"}


def classify(error: APIException, token_name: str) -> CloudError:
    code, message, details = error.code, error.message, error.details
    if code == "unauthorized":
        return CloudError(f"Hetzner refused the token; run `fleet secret set {token_name}`")
    if code == "token_readonly":
        return CloudError(f"the Hetzner token is read-only; run `fleet secret set {token_name}`")
    if code == "rate_limit_exceeded":
        # Hetzner's own message has been seen to hold the start of the token.
        return CloudBusy("the Hetzner project's request limit is used up")
    if code == "resource_limit_exceeded":
        limits = details.get("limits") or [] if isinstance(details, dict) else []
        names = ", ".join(str(limit.get("name")) for limit in limits) or "a limit"
        return QuotaSpent(f"the Hetzner quota is spent ({names}); ask Hetzner to raise it")
    text = f"Hetzner said: {re.sub(r'[A-Za-z0-9]{24,}', '…', message)[:300]} ({code})"
    if code == "not_found":
        return CloudNotFound(text)
    if code == "invalid_input" and re.search("server.type", message):
        return NotOffered(text)
    if code in _NO_CAPACITY:
        return NoCapacity(text)
    # A reply that is not Hetzner's JSON has only its HTTP status for a code.
    if code in _PASSING or (isinstance(code, int) and (code >= 500 or code in (200, 201, 429))):
        return CloudBusy(text)
    return CloudError(text)
