"""The controller's own folder, settings and address."""

import shutil
import ssl
from collections.abc import Iterator
from datetime import timedelta
from urllib.parse import urlsplit

import httpx
from cryptography import x509
from sqlalchemy import select

from core.errors import Refusal
from fleet.access.vault import MASTER_KEY_FILE
from fleet.backups.names import SECRET_KEY_FILE
from fleet.backups.taking import BackupSettings
from fleet.certificates import AUTHORITY_KEY_FILE, authority_pem
from fleet.controller import Controller
from fleet.doctor.findings import Finding, failed, fine, off, warning
from fleet.employees.tables import Employee, EmployeeState
from fleet.moves.settings import MoveSettings
from fleet.releases.shelf import keyring
from fleet.screen.viewer import require_novnc
from fleet.settings import SETTINGS_FILE, read_settings
from fleet.work.settings import WorkSettings

ADDRESS_TIMEOUT_S = 10
RENEW_BEFORE = timedelta(days=14)


def folder(controller: Controller) -> Iterator[Finding]:
    for name in (MASTER_KEY_FILE, AUTHORITY_KEY_FILE):
        path = controller.folder / name
        if not path.exists():
            yield failed(name, "it is missing", f"put {path} back from your copy")
        elif path.stat().st_mode & 0o077:
            yield failed(name, "other users may read it", f"run `chmod 600 {path}`")
        else:
            yield fine(name, "only its owner may read it")
    free_mib = shutil.disk_usage(controller.folder).free >> 20
    needed_mib = 2 * controller.settings.table(MoveSettings).max_copy_mib
    if free_mib < needed_mib:
        detail = f"{free_mib:,} MiB are free; two moves at once may need {needed_mib:,}"
        yield warning("disk", detail, f"make room under {controller.folder}")
    else:
        yield fine("disk", f"{free_mib >> 10:,} GiB are free")


def backups(controller: Controller) -> Iterator[Finding]:
    if (key := controller.folder / SECRET_KEY_FILE).exists():
        detail = "it is still on this host, and would be lost with it"
        yield warning(SECRET_KEY_FILE, detail, f"move {key} to a safe place elsewhere")
    place = controller.folder / controller.settings.table(BackupSettings).folder
    made = next(each for each in (place, *place.parents) if each.exists())
    if made.stat().st_dev == controller.folder.stat().st_dev:
        mend = "set backups.folder to another disk, or copy them away"
        yield warning("backups", "they are on the controller's own disk", mend)
    else:
        yield fine("backups", f"they go to {place}, on another disk")


def viewer(controller: Controller) -> Iterator[Finding]:
    try:
        require_novnc(controller)
        yield fine("screen", "noVNC is installed")
    except Refusal as refusal:
        yield off("screen", "nobody can watch an employee's desktop", str(refusal))


def settings_file(controller: Controller) -> Iterator[Finding]:
    tables = [table for subject in controller.subjects for table in subject.settings]
    try:
        on_disk = read_settings(controller.folder, tables)
    except Refusal as refusal:
        yield failed("settings", refusal, "correct it now, or the controller will not start again")
        return
    if on_disk != controller.settings:
        detail = f"{SETTINGS_FILE} has changed since the controller started"
        yield warning("settings", detail, "restart `fleet serve`")
    else:
        yield fine("settings", f"{SETTINGS_FILE} is valid")


def roles_and_tiers(controller: Controller) -> Iterator[Finding]:
    settings = controller.settings
    employed = Employee.state != EmployeeState.OFFBOARDED
    with controller.read() as db:
        roles = set(db.scalars(select(Employee.role).where(employed).distinct()))
        tiers = set(db.scalars(select(Employee.tier).where(employed).distinct()))
    for kind, missing in (
        ("role", roles - set(settings.roles)),
        ("tier", tiers - set(settings.tiers)),
    ):
        for name in sorted(missing):
            mend = f"put [{kind}s.{name}] back, or run `fleet employee set NAME --{kind} OTHER`"
            yield failed(f"{kind} {name}", "it is not in the settings, so its employees rest", mend)
    for name in sorted(set(settings.table(WorkSettings).runners) - set(settings.tiers)):
        yield warning("work.runners", f"there is no tier {name}", "correct the name, or remove it")
    for name, tier in settings.tiers.items():
        if tier.cap_usd <= tier.computer_usd_per_month:
            yield warning(f"tier {name}", "its computer alone uses up its cap", "raise its cap_usd")


def release_keys(controller: Controller) -> Iterator[Finding]:
    with controller.read() as db:
        keys = keyring(db).trusted
    if keys:
        yield fine("release keys", f"machines trust {len(keys)}")
    else:
        mend = "run `fleet release keygen` on another machine; put the key in release_keys"
        yield warning("release keys", "there is none, so new machines can never be updated", mend)


def public_certificate(controller: Controller) -> Iterator[Finding]:
    name, mend = "public certificate", "renew it; the controller reads the new file by itself"
    if (public := controller.settings.public) is None:
        return
    try:
        pem = (controller.folder / public.certificate).read_bytes()
        expiry = x509.load_pem_x509_certificates(pem)[0].not_valid_after_utc
    except (OSError, ValueError):
        yield failed(name, f"{public.certificate} holds no certificate", "check public.certificate")
        return
    left = expiry - controller.clock.now()
    if left > RENEW_BEFORE:
        yield fine(name, f"it is valid until {expiry:%Y-%m-%d}")
    else:
        yield (warning if left > timedelta(0) else failed)(name, f"it ends {expiry:%Y-%m-%d}", mend)


def address(controller: Controller) -> Iterator[Finding]:
    """Machines trust only the controller's own authority, so an answer proves who gave it."""
    url, listen = controller.settings.url, controller.settings.listen
    tls = ssl.create_default_context(cadata=authority_pem(controller.folder))
    try:
        reply = httpx.get(f"{url}/healthz", verify=tls, trust_env=False, timeout=ADDRESS_TIMEOUT_S)
        reply.raise_for_status()
    except httpx.HTTPError as error:
        mend = (
            f"run `fleet serve`, point the name at this host, and let its port through to {listen}"
        )
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            mend = "another server answers there; a proxy in front must pass TLS through untouched"
        yield failed("address", f"{url} does not lead here: {error or type(error).__name__}", mend)
        return
    if urlsplit(url).port:
        yield warning("address", "gateways relay only port 443", f"take the port out of {url}")
    else:
        yield fine("address", f"{url} leads to this controller, from this host")
