"""Requests to one Hetzner project, within its budget.

`hcloud` would resend a POST whose reply was lost, which can make a thing twice. So its retries are
off, and a whole look-then-act function is repeated instead: see `converging`.
"""

import functools
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, Concatenate, ParamSpec, TypeVar

import hcloud
import requests
import tenacity

from fleet.cloud.actions import Action, Actions
from fleet.cloud.budget import Budget, is_urgent
from fleet.cloud.errors import (
    CloudBusy,
    CloudError,
    CloudNotFound,
    NoCapacity,
    QuotaSpent,
    classify,
)
from fleet.metrics import counter
from fleet.settings import CloudSettings, token_name

TIMEOUT_S = (10, 60)
PAGE_SIZE = 50
OUTCOMES: dict[type[CloudError], str] = {
    CloudBusy: "busy",
    NoCapacity: "no_capacity",
    QuotaSpent: "over_quota",
}
REQUESTS = counter(
    "fleet_cloud_requests",
    "Requests to Hetzner.",
    "outcome",
    ["answered", "unanswered", "refused", *OUTCOMES.values()],
)

Resource = dict[str, Any]
P = ParamSpec("P")
T = TypeVar("T")


class Cloud:
    def __init__(self, settings: CloudSettings, project: str, secret: Callable[[str], str]) -> None:
        self.project = project
        self.settings = settings
        self.budget = Budget()
        self.actions = Actions(functools.partial(_fetch_actions, self), self.budget)
        # When each server type was last sold out in each location.
        self.sold_out_at: dict[tuple[str, str], float] = {}
        self._secret = secret
        self._of_thread = threading.local()

    def request(self, method: str, path: str, body: object = None, **query: object) -> Resource:
        """One request, never repeated. Raises a `CloudError`."""
        while wait_s := self.budget.take(is_urgent.get()):
            time.sleep(min(wait_s, 5))
        try:
            reply = self._client().request(method, path, json=body, params=query)
        except hcloud.APIException as error:
            refusal = classify(error, token_name(self.project))
            REQUESTS.labels(OUTCOMES.get(type(refusal), "refused")).inc()
            raise refusal from None
        except requests.RequestException as error:
            REQUESTS.labels("unanswered").inc()
            raise CloudBusy(f"Hetzner's API did not answer ({type(error).__name__})") from None
        REQUESTS.labels("answered").inc()
        return reply

    def each(self, collection: str, **query: object) -> Iterator[Resource]:
        """Everything in a collection such as `servers`, page by page."""
        page: int | None = 1
        while page:
            reply = self.request("GET", f"/{collection}", page=page, per_page=PAGE_SIZE, **query)
            yield from reply[collection.rpartition("/")[2]]
            page = reply["meta"]["pagination"]["next_page"]

    def get(self, collection: str, resource_id: int) -> Resource | None:
        try:
            reply = self.request("GET", f"/{collection}/{resource_id}")
        except CloudNotFound:
            return None
        resource: Resource = reply[collection.removesuffix("s")]
        return resource

    def act(self, collection: str, resource_id: int, action: str, body: object = None) -> None:
        reply = self.request("POST", f"/{collection}/{resource_id}/actions/{action}", body)
        self.actions.wait([reply["action"]])

    def _client(self) -> hcloud.Client:
        """The package does not promise thread safety, so each thread has its own client."""
        token = self._secret(token_name(self.project))
        if getattr(self._of_thread, "token", None) != token:
            client = hcloud.Client(
                token, self.settings.endpoint, application_name="vezoft-fleet", timeout=TIMEOUT_S
            )
            # The pinned release has no public way to do either of these.
            client._client._retry_max_retries = 0
            client._client._session.hooks["response"].append(self._read_rate_limit)
            self._of_thread.token, self._of_thread.client = token, client
        own: hcloud.Client = self._of_thread.client
        return own

    def _read_rate_limit(self, response: requests.Response, **_: object) -> None:
        if (remaining := response.headers.get("RateLimit-Remaining", "")).isdecimal():
            self.budget.observe(int(remaining))


def converging(
    function: Callable[Concatenate[Cloud, P], T],
) -> Callable[Concatenate[Cloud, P], T]:
    """Repeat the function through the cloud's passing errors. It must look before it acts."""

    @functools.wraps(function)
    def patiently(cloud: Cloud, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(CloudBusy),
            wait=tenacity.wait_random_exponential(0.2, max=1 if is_urgent.get() else 30, min=0.1),
            stop=tenacity.stop_after_delay(cloud.settings.patience_s),
            reraise=True,
        )
        return retrying(function, cloud, *arguments, **keywords)

    return patiently


@converging
def _fetch_actions(cloud: Cloud, ids: list[int]) -> list[Action]:
    actions: list[Action] = cloud.request("GET", "/actions", id=ids)["actions"]
    return actions
