"""The other providers. Every request here is a free one that only reads."""

from collections.abc import Iterator

from pydantic import BaseModel
from sqlalchemy import select

from core.errors import Refusal
from fleet.controller import Controller
from fleet.customers.tables import Customer
from fleet.doctor.findings import Finding, failed, fine, off, set_secret, warning
from fleet.github import tokens
from fleet.github.settings import APP_KEY, WEBHOOK_SECRET, GitHubSettings
from fleet.services import settings as services
from fleet.services.anthropic import API_VERSION
from fleet.services.previews.pages import Pages
from fleet.services.providers import ask
from fleet.usage.provider import management
from fleet.usage.settings import MANAGEMENT_KEY, ModelSettings
from fleet.work import workspace
from fleet.work.tables import Workspace

LOW_CREDIT_USD = 20
ACCESS_RANK = {None: 0, "read": 1, "write": 2, "admin": 3}


def openrouter(controller: Controller) -> Iterator[Finding]:
    try:
        account = management(controller)
        credit_usd, routes = account.credit_usd(), account.routes_without_retention()
    except Refusal as refusal:
        mend = f"make a management key at OpenRouter, then {set_secret(MANAGEMENT_KEY)}"
        yield failed("OpenRouter", refusal, f"check models.endpoint, or {mend}")
        return
    detail = f"${credit_usd:,.2f} of credit is left"
    if credit_usd >= LOW_CREDIT_USD:
        yield fine("OpenRouter", detail)
    else:
        yield (warning if credit_usd > 0 else failed)("OpenRouter", detail, "buy credit there")
    allowed = set(controller.settings.table(ModelSettings).providers)
    tiers = controller.settings.tiers.values()
    for model in sorted({name for tier in tiers for name in (tier.model, tier.cheap_model)}):
        offering = {slug for name, slug in routes if name == model}
        usable = sorted(s for s in offering if allowed & {s, s.partition("/")[0]})
        if anywhere := [slug for slug in usable if not _is_in_the_us(slug)]:
            detail = f"{', '.join(anywhere)} may serve it outside the US"
            yield warning(model, detail, "list only slugs with a US region in models.providers")
        elif usable:
            yield fine(model, f"served without retention by {', '.join(usable)}")
        elif offering:
            choices = ", ".join(sorted(filter(_is_in_the_us, offering)))
            mend = (
                f"add one of {choices} to models.providers"
                if choices
                else f"no US region does, only {', '.join(sorted(offering))}; give the tier "
                "another model, or add one of those to models.providers"
            )
            yield failed(model, "no listed provider serves it without retention", mend)
        else:
            # Not a failure: the list may know the model by a dated name only.
            mend = "check the name under [tiers], and try a session with it"
            yield warning(model, "it is not among the models served without retention", mend)


def _is_in_the_us(slug: str) -> bool:
    return slug.partition("/")[2].partition("-")[0] == "us"


def github(controller: Controller) -> Iterator[Finding]:
    if controller.settings.table(GitHubSettings).app_id is None:
        mend = f"make a GitHub App, give github.app_id, and {set_secret(APP_KEY)}"
        yield off("GitHub", "no repository can be linked", mend)
        return
    try:
        app = tokens.as_app(controller).get("/app")
    except Refusal as refusal:
        yield failed("GitHub", refusal, f"check github.app_id, or {set_secret(APP_KEY)}")
        return
    lacking = [
        f"{name}: {access}"
        for name, access in tokens.NEEDED.items()
        if ACCESS_RANK[app["permissions"].get(name)] < ACCESS_RANK[access]
    ]
    if lacking:
        mend = "grant them in the App's settings, and accept that in each installation"
        yield failed("GitHub", f"the App lacks {', '.join(lacking)}", mend)
    else:
        yield fine("GitHub", f"the App {app['slug']} has the permissions that it needs")
    if controller.vault.get(WEBHOOK_SECRET) is None:
        detail = "reviews and checks are noticed only by polling"
        yield off("GitHub webhooks", detail, set_secret(WEBHOOK_SECRET))


class _Model(BaseModel):
    id: str


def anthropic(controller: Controller) -> Iterator[Finding]:
    settings, mend = services.settings_of(controller), set_secret(services.ANTHROPIC_KEY)
    if (key := controller.vault.get(services.ANTHROPIC_KEY)) is None:
        yield off("Anthropic", "there is no web search, and no mail summary", mend)
        return
    headers = {"Authorization": f"Bearer {key}", "anthropic-version": API_VERSION}
    for model in sorted({settings.search_model, settings.mail_model}):
        url = f"{settings.anthropic_url}/v1/models/{model}"
        try:
            ask("Anthropic", _Model, "GET", url, headers=headers)
            yield fine("Anthropic", f"the key can use {model}")
        except Refusal as refusal:
            yield failed(
                "Anthropic", refusal, f"check the name {model} under [services], or {mend}"
            )


def fal(controller: Controller) -> Iterator[Finding]:
    if controller.vault.get(services.FAL_KEY) is None:
        yield off("fal.ai", "employees cannot make images", set_secret(services.FAL_KEY))
    else:
        yield fine("fal.ai", "a key is set; it is not tried, as that would buy an image")


def cloudflare(controller: Controller) -> Iterator[Finding]:
    settings = services.settings_of(controller)
    mend = (
        "give services.pages_account and services.pages_project, and with a token that may edit "
        f"Pages, {set_secret(services.CLOUDFLARE_TOKEN)}"
    )
    token = controller.vault.get(services.CLOUDFLARE_TOKEN)
    given = (token, settings.pages_account, settings.pages_project)
    if not all(given):
        yield (warning if any(given) else off)("Cloudflare", "there are no previews", mend)
        return
    try:
        Pages(controller).upload_token()
        yield fine("Cloudflare", f"the token may upload to {settings.pages_project}")
    except Refusal as refusal:
        yield failed("Cloudflare", refusal, mend)


def connected_workspaces(controller: Controller) -> list[tuple[str, Workspace]]:
    with controller.read() as db:
        return [
            (name, row)
            for name, row in db.execute(select(Customer.name, Workspace).join(Workspace))
        ]


def workspace_tools(controller: Controller, customer: str, row: Workspace) -> Iterator[Finding]:
    name, token = f"workspace of {customer}", controller.vault.unseal(row.sealed_token)
    try:
        yield fine(name, f"it offers {len(workspace.try_server(row.url, token, customer))} tools")
    except Refusal as refusal:
        yield failed(name, refusal, f"start it, or run `fleet tool connect {customer} URL` again")
