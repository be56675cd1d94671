"""Each Hetzner project: its token, its image, and whether the chosen server types can be had."""

from collections.abc import Iterator, Mapping, Sequence

from core.errors import Refusal
from fleet.cloud.hetzner import Cloud, Resource
from fleet.controller import Controller
from fleet.doctor.findings import Finding, failed, fine, set_secret, warning
from fleet.machines.images import current_image, version_of
from fleet.settings import token_name


def project(controller: Controller, cloud: Cloud) -> Iterator[Finding]:
    name = f"Hetzner {cloud.project}"
    try:
        offers = {offer["name"]: offer for offer in cloud.each("server_types")}
    except Refusal as refusal:
        then = set_secret(token_name(cloud.project))
        how = f"make a read-and-write token in the project, then {then}"
        yield failed(name, refusal, f"check cloud.endpoint, or {how}")
        return
    yield fine(name, f"the token can read; {int(cloud.budget.left):,} requests are left")
    image = None
    try:
        image = current_image(controller, cloud)
        yield fine(f"{name} image", f"new machines boot {version_of(image)}")
    except Refusal as refusal:
        cause, _, mend = str(refusal).partition("; ")
        yield failed(f"{name} image", cause, mend)
    settings = controller.settings
    choices = {f"tiers.{tier}.server_types": it.server_types for tier, it in settings.tiers.items()}
    choices["cloud.gateway_server_types"] = settings.cloud.gateway_server_types
    findings = [
        finding
        for setting, types in choices.items()
        if (finding := judge_types(setting, types, offers, settings.cloud.locations, image))
    ]
    yield from findings or [fine(f"{name} servers", "every chosen server type is in stock")]


def judge_types(
    setting: str,
    types: Sequence[str],
    offers: Mapping[str, Resource],
    locations: Sequence[str],
    image: Resource | None,
) -> Finding | None:
    faults = {
        name: fault for name in types if (fault := _fault(offers.get(name), locations, image))
    }
    if not faults:
        return None
    detail = "; ".join(f"{name} {fault}" for name, fault in faults.items())
    usable = [name for name, offer in offers.items() if not _fault(offer, locations, image)]
    mend = f"choose from {', '.join(usable)}" if usable else "add a location to cloud.locations"
    return (failed if len(faults) == len(set(types)) else warning)(setting, detail, mend)


def _fault(offer: Resource | None, locations: Sequence[str], image: Resource | None) -> str | None:
    if offer is None:
        return "is not one of Hetzner's server types"
    if image and offer["architecture"] != image["architecture"]:
        return "has another architecture than the image"
    if image and offer["disk"] < image["disk_size"]:
        return "has too small a disk for the image"
    places = [place for place in offer["locations"] if place["name"] in locations]
    if not any(place["available"] for place in places):
        return f"is {'sold out' if places else 'not offered'} in {', '.join(locations)}"
    if all(place["deprecation"] for place in places):
        return "is being withdrawn"
    return None
