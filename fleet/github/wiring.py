from typing import Any

from core.link.git import GetReadToken
from fleet.employees.tables import Employee
from fleet.github import links, routes, tokens
from fleet.github.settings import APP_KEY, WEBHOOK_SECRET, GitHubSettings
from fleet.github.tables import OpenGitHub
from fleet.signals import EmployeeHalted, EmployeeKeysRevoked, SitesAllowing
from fleet.store.database import Transaction
from fleet.subject import Chore, Subject
from fleet.work.signals import SessionOpening


def _revoke(db: Transaction, signal: EmployeeHalted | EmployeeKeysRevoked) -> None:
    tokens.revoke_soon(db, employee_id=signal.employee.id)


def _keep_off_lists(db: Transaction, signal: SitesAllowing) -> None:
    for entry in signal.entries:
        links.refuse_as_site(entry)


def _name_repositories(db: Transaction, opening: SessionOpening) -> None:
    opening.repositories.extend(
        each.name for each in links.repositories_of(db, opening.employee.id)
    )


def _details(db: Transaction, employee: Employee) -> dict[str, Any]:
    return {
        "repositories": [each.name for each in links.repositories_of(db, employee.id)],
        "github_open": db.get(OpenGitHub, employee.id) is not None,
    }


subject = Subject(
    routers=[routes.router],
    settings=[GitHubSettings],
    secrets={
        APP_KEY: "the GitHub App's private key, as its .pem file",
        WEBHOOK_SECRET: "the GitHub App's webhook secret",
    },
    calls={GetReadToken: links.give_read_token},
    signal_handlers={
        EmployeeHalted: [_revoke],
        EmployeeKeysRevoked: [_revoke],
        SitesAllowing: [_keep_off_lists],
        SessionOpening: [_name_repositories],
    },
    customer_cleanups=[tokens.revoke_all],
    site_grants=[links.site_grants],
    chores=[Chore(tokens.revoke_due, every_s=10, topic=tokens.REVOKE_TOPIC)],
    employee_details=[_details],
)
