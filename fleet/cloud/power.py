"""Turning a server off and on. Each function may be repeated."""

import tenacity

from fleet.cloud.actions import poll_gap_s
from fleet.cloud.errors import ActionFailed, CloudBusy, CloudNotFound
from fleet.cloud.hetzner import Cloud, converging

# How long a healthy guest may take to shut down.
SHUTDOWN_GRACE_S = 120


def _status(cloud: Cloud, server_id: int) -> str:
    if (server := cloud.get("servers", server_id)) is None:
        raise CloudNotFound(f"server {server_id} no longer exists at Hetzner")
    return str(server["status"])


@converging
def _act_unless(cloud: Cloud, server_id: int, wanted: str, action: str) -> None:
    if _status(cloud, server_id) != wanted:
        try:
            cloud.act("servers", server_id, action)
        except ActionFailed as error:
            raise CloudBusy(str(error)) from error


def power_on(cloud: Cloud, server_id: int) -> None:
    _act_unless(cloud, server_id, "running", "poweron")


def power_off(cloud: Cloud, server_id: int) -> None:
    _act_unless(cloud, server_id, "off", "poweroff")


def shut_down(cloud: Cloud, server_id: int, grace_s: float) -> None:
    """The action only presses the button, so wait for the guest, and then cut the power."""
    _act_unless(cloud, server_id, "off", "shutdown")
    tenacity.Retrying(
        retry=tenacity.retry_if_result(lambda found: found != "off"),
        wait=lambda tried: poll_gap_s(tried.idle_for, urgent=False, thrifty=cloud.budget.is_low),
        stop=tenacity.stop_after_delay(grace_s),
        retry_error_callback=lambda _: power_off(cloud, server_id),
    )(converging(_status), cloud, server_id)
