"""The locations and server types on offer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from lab.cloud.errors import invalid


@dataclass(frozen=True)
class Location:
    id: int
    name: str
    city: str
    country: str
    latitude: float
    longitude: float
    network_zone: str


@dataclass(frozen=True)
class ServerType:
    id: int
    name: str
    cores: int
    memory_gb: int
    disk_gb: int
    monthly_eur: float
    architecture: str = "x86"
    zones: tuple[str, ...] = ("eu-central",)

    @property
    def locations(self) -> list[Location]:
        return [location for location in LOCATIONS if location.network_zone in self.zones]


LOCATIONS = (
    Location(1, "fsn1", "Falkenstein", "DE", 50.48, 12.37, "eu-central"),
    Location(2, "nbg1", "Nuremberg", "DE", 49.45, 11.08, "eu-central"),
    Location(3, "hel1", "Helsinki", "FI", 60.17, 24.94, "eu-central"),
    Location(4, "ash", "Ashburn, VA", "US", 39.05, -77.49, "us-east"),
)
SERVER_TYPES = (
    ServerType(1, "cx23", 2, 4, 40, 5.49),
    ServerType(2, "cx33", 4, 8, 80, 8.49),
    ServerType(3, "cx43", 8, 16, 160, 15.99),
    ServerType(4, "cx53", 16, 32, 320, 29.49),
    ServerType(5, "cpx22", 2, 4, 80, 19.49, zones=("eu-central", "us-east")),
    ServerType(6, "cax21", 4, 8, 80, 10.49, architecture="arm"),
)

OfferT = TypeVar("OfferT", Location, ServerType)


def offer_named(offers: Iterable[OfferT], id_or_name: int | str, field: str) -> OfferT:
    for offer in offers:
        if str(id_or_name) in (str(offer.id), offer.name):
            return offer
    raise invalid(field, f"{id_or_name} does not exist")
