"""The fleet's images are the projects' snapshots that carry a version label."""

from sqlalchemy import select

from fleet.cloud.hetzner import Resource
from fleet.controller import Controller
from fleet.errors import NotFound
from fleet.images.tables import Promotion, PromotionState
from fleet.machines.images import CURRENT_IMAGE, images_in, version_of
from fleet.names import folded
from fleet.store.database import Transaction
from fleet.store.facts import read_fact

# By version, oldest first, and then by project.
Catalogue = dict[str, dict[str, Resource]]


def read_catalogue(controller: Controller) -> Catalogue:
    catalogue: Catalogue = {}
    for project, cloud in controller.clouds.items():
        for image in images_in(cloud):
            catalogue.setdefault(version_of(image), {})[project] = image
    return catalogue


def known_version(catalogue: Catalogue, typed: str) -> str:
    if folded(typed) not in catalogue:
        raise NotFound(f"there is no image {typed[:60]!r}; see `fleet image list`")
    return str(folded(typed))


def current_version(db: Transaction, catalogue: Catalogue) -> str | None:
    return read_fact(db, CURRENT_IMAGE) or next(reversed(catalogue), None)


def latest_promotion(db: Transaction) -> Promotion | None:
    return db.scalar(select(Promotion).order_by(Promotion.number.desc()).limit(1))


def version_for_move(db: Transaction, catalogue: Catalogue, typed: str | None) -> str:
    promotion = latest_promotion(db)
    if typed is None and promotion and promotion.state is PromotionState.RUNNING:
        return promotion.version
    return known_version(catalogue, typed or current_version(db, catalogue) or "")
