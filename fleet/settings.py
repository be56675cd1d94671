"""The controller's settings file, `fleet.toml`."""

import os
import pwd
import re
from collections.abc import Callable, Iterable, Mapping
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    field_validator,
)

from core.errors import Refusal
from fleet.names import Distinct, Name, SiteEntry, folded, refusing
from fleet.toml_file import TomlFile
from updater.minisign import PublicKey

SETTINGS_FILE = "fleet.toml"
MAIN_PROJECT = "main"
# Site lists that each image brings, from its own package tools' settings.
IMAGE_SITE_LISTS = ["python-packages", "node-packages"]
USUAL_TOOL_GROUPS = [
    "terminal", "files", "skills", "helpers", "install", "services", "tool-servers",
    "workspace", "requests", "web", "images", "previews",
]  # fmt: skip
TOOL_GROUPS = [*USUAL_TOOL_GROUPS, "desktop", "memory"]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def _true_is_not_one(cls, given: Any, read: Callable[[Any], Any]) -> Any:
        if type(value := read(given)) in (int, float) and isinstance(given, bool):
            raise ValueError("give a number")
        return value


class SettingsTable(Strict):
    """A subject's own `[table]` in the file. Every field needs a default."""

    TABLE: ClassVar[str]


TableT = TypeVar("TableT", bound=SettingsTable)
EuLocation = Annotated[Literal["fsn1", "nbg1", "hel1"], BeforeValidator(folded)]
ServerTypes = Annotated[list[Annotated[str, BeforeValidator(folded)]], Field(min_length=1)]


def controller_url(text: str) -> str:
    parts = urlsplit(text.strip() if "//" in text else f"https://{text.strip()}")
    host = parts.hostname or ""
    if parts.scheme != "https" or parts.path.strip("/") or not re.fullmatch(r"[a-z0-9.-]+", host):
        raise ValueError("give the controller's address as https://NAME, with no path")
    if not re.search(r"[a-z]", host):
        raise ValueError("give a DNS name: gateways admit names, never IP addresses")
    port = f":{parts.port}" if parts.port not in (None, 443) else ""
    return f"https://{host.rstrip('.')}{port}"


def postgresql_url(text: str) -> str:
    scheme, _, rest = text.strip().partition("://")
    if scheme.lower() not in ("postgres", "postgresql", "postgresql+psycopg") or not rest:
        raise ValueError("give postgresql://USER@HOST/DATABASE, or leave it out for SQLite")
    return f"postgresql+psycopg://{rest}"


def listen_address(text: str) -> str:
    host, _, port = text.strip().rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 65536):
        raise ValueError("give ADDRESS:PORT, such as 0.0.0.0:443")
    return text.strip()


def service_url(text: str) -> str:
    """A provider's key goes there, so plain HTTP is only for a stand-in on this host."""
    parts = urlsplit(text.strip() if "//" in text else f"https://{text.strip()}")
    schemes = ("https", "http") if parts.hostname in ("127.0.0.1", "localhost") else ("https",)
    if parts.scheme not in schemes or not parts.hostname or parts.port == 0 or parts.query:
        raise ValueError("give an address such as https://NAME/PATH")
    return f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/')}"


def _time_server(text: str) -> str:
    """It becomes a word of chrony's settings."""
    if not re.fullmatch(r"[a-z0-9][a-z0-9.:-]{0,252}", name := folded(text)):
        raise ValueError("give a host's name or address alone, such as ntp1.hetzner.de")
    return str(name)


def _model(text: str) -> str:
    slug = folded(text).removeprefix("https://").removeprefix("openrouter.ai/").rstrip("/")
    if not re.fullmatch(r"[a-z0-9~-]{1,64}/[a-z0-9._:-]{1,128}", slug):
        raise ValueError("give OpenRouter's name for it, such as anthropic/claude-haiku-4.5")
    return str(slug)


def _tool_group(name: str) -> str:
    if name not in TOOL_GROUPS:
        raise ValueError(f"there is no tool group {name}; choose from {', '.join(TOOL_GROUPS)}")
    return name


ServiceUrl = Annotated[str, AfterValidator(service_url)]
Model = Annotated[str, AfterValidator(_model)]
SiteList = Annotated[list[SiteEntry], Field(max_length=500)]
ReleaseKey = Annotated[str, refusing(lambda text: str(PublicKey.parse(text)))]


class CloudSettings(Strict):
    # Each has its own token and request budget. Names are ours; Hetzner never sees them.
    projects: list[Name] = Field([MAIN_PROJECT], min_length=1, max_length=100)
    endpoint: ServiceUrl = "https://api.hetzner.cloud/v1"
    locations: list[EuLocation] = Field(["fsn1", "nbg1", "hel1"], min_length=1)
    gateway_server_types: ServerTypes = ["cx23", "cpx22"]
    # How long an operation waits out the cloud's passing errors before it gives up.
    patience_s: float = Field(600, gt=0)
    # Servers made from large snapshots have been seen to take an hour.
    server_start_s: float = Field(5400, gt=0)
    first_contact_s: float = Field(600, gt=0)


def token_name(project: str) -> str:
    suffix = "" if project == MAIN_PROJECT else f"_{project.upper().replace('-', '_')}"
    return f"HCLOUD_TOKEN{suffix}"


class Role(Strict):
    instructions: str = Field("", max_length=8000)
    sites: list[SiteEntry] = Field([], max_length=30)
    site_lists: list[Name] = []
    tool_groups: list[Annotated[Name, AfterValidator(_tool_group)]] = USUAL_TOOL_GROUPS


class Tier(Strict):
    server_types: ServerTypes
    computer_usd_per_month: float = Field(ge=0)
    cap_usd: float = Field(gt=0)
    session_minutes: int = Field(gt=0, le=1440)
    steps: int = Field(gt=0)
    model: Model
    cheap_model: Model
    helpers: int = Field(2, ge=0, le=8)


def _tier(types: str, price: float, cap: float, minutes: int, model: str, helpers: int) -> Tier:
    return Tier(
        server_types=types.split(),
        computer_usd_per_month=price,
        cap_usd=cap,
        session_minutes=minutes,
        steps=2 * minutes,
        model=model,
        cheap_model="anthropic/claude-haiku-4.5",
        helpers=helpers,
    )


DEFAULT_TIERS = {
    "starter": _tier("cx23 cpx22", 7, 50, 20, "anthropic/claude-haiku-4.5", 2),
    "standard": _tier("cx23 cpx22", 7, 200, 45, "anthropic/claude-sonnet-4.5", 2),
    "senior": _tier("cx33 cx43", 10, 500, 90, "anthropic/claude-sonnet-4.5", 3),
    "principal": _tier("cx43 cx53", 19, 1500, 120, "anthropic/claude-opus-4.5", 3),
}
DEFAULT_ROLES = {
    "assistant": Role(
        instructions="You are a general assistant. Do the task, then report briefly."
    ),
    "developer": Role(
        instructions="You are a software developer. Work on branches named ai/…, run the tests, "
        "and push when the change is ready for review.",
        site_lists=IMAGE_SITE_LISTS,
        tool_groups=[*USUAL_TOOL_GROUPS, "desktop"],
    ),
    "research-analyst": Role(
        instructions="You are a research analyst. Say where each fact comes from."
    ),
}


def _laid_over(built_in: Mapping[str, Strict]) -> BeforeValidator:
    """A table that is named like a built-in one changes only what it sets."""

    def merge(own: Any) -> Any:
        if not isinstance(own, dict):
            return own
        entries = {name: entry.model_dump() for name, entry in built_in.items()}
        for name, entry in own.items():
            base = entries.get(folded(name), {})
            entries[folded(name)] = base | entry if isinstance(entry, dict) else entry
        return entries

    return BeforeValidator(merge)


class PublicName(Strict):
    """A second name, for browsers and GitHub, which trust only public authorities."""

    url: Annotated[str, AfterValidator(controller_url)]
    certificate: Path


class Settings(Strict):
    url: Annotated[str, AfterValidator(controller_url)]
    listen: Annotated[str, AfterValidator(listen_address)] = "0.0.0.0:443"
    database_url: Annotated[str, AfterValidator(postgresql_url)] | None = None
    public_ranges: list[IPv4Network] = []
    resolvers: list[IPv4Address] = Field(
        [IPv4Address("185.12.64.1"), IPv4Address("185.12.64.2")], min_length=1
    )
    time_servers: list[Annotated[str, AfterValidator(_time_server)]] = Field(
        ["ntp1.hetzner.de", "ntp2.hetzner.com", "ntp3.hetzner.net"], min_length=1
    )
    release_keys: list[ReleaseKey] = []
    base_sites: list[SiteEntry] = []
    site_lists: Annotated[dict[Name, SiteList], Distinct] = {}
    default_role: Name = "assistant"
    default_tier: Name = "standard"
    roles: Annotated[dict[Name, Role], _laid_over(DEFAULT_ROLES), Distinct] = DEFAULT_ROLES
    tiers: Annotated[dict[Name, Tier], _laid_over(DEFAULT_TIERS), Distinct] = DEFAULT_TIERS
    cloud: CloudSettings = CloudSettings()
    public: PublicName | None = None

    _tables: dict[type[SettingsTable], Any] = PrivateAttr(default_factory=dict)

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def public_url(self) -> str:
        return self.public.url if self.public else self.url

    def table(self, kind: type[TableT]) -> TableT:
        found: TableT = self._tables[kind]
        return found

    def role(self, name: str) -> Role:
        if name not in self.roles:
            raise Refusal(f"there is no role {name}; choose from {', '.join(self.roles)}")
        return self.roles[name]

    def tier(self, name: str) -> Tier:
        if name not in self.tiers:
            raise Refusal(f"there is no tier {name}; choose from {', '.join(self.tiers)}")
        return self.tiers[name]


def _check_references(settings: Settings, file: TomlFile) -> None:
    if settings.default_role not in settings.roles:
        raise file.fault(["default_role"], f"there is no role {settings.default_role}")
    if settings.default_tier not in settings.tiers:
        raise file.fault(["default_tier"], f"there is no tier {settings.default_tier}")
    if settings.public and urlsplit(settings.public.url).hostname == settings.host:
        raise file.fault(["public", "url"], "give a second name; machines trust only our authority")
    for name, role in settings.roles.items():
        if unknown := set(role.site_lists) - {*settings.site_lists, *IMAGE_SITE_LISTS}:
            raise file.fault(["roles", name, "site_lists"], f"there is no site list {min(unknown)}")


def parse_settings(file: TomlFile, tables: Iterable[type[SettingsTable]]) -> Settings:
    values = dict(file.values)
    parsed = {kind: file.check(kind, values.pop(kind.TABLE, {}), kind.TABLE) for kind in tables}
    settings = file.check(Settings, values)
    _check_references(settings, file)
    settings._tables = parsed
    return settings


def read_settings(folder: Path, tables: Iterable[type[SettingsTable]]) -> Settings:
    if not (folder / SETTINGS_FILE).exists():
        raise Refusal(f"{folder} holds no controller; make one with `fleet init`")
    # What root wrote there, such as a new master key, the controller's own user could not read.
    if (uid := folder.stat().st_uid) != os.geteuid():
        owner = next((user.pw_name for user in pwd.getpwall() if user.pw_uid == uid), uid)
        raise Refusal(f"{folder} belongs to {owner}; run this as `runuser -u {owner} -- fleet …`")
    return parse_settings(TomlFile.read(folder / SETTINGS_FILE), tables)
