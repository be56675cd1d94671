"""The employee's tools for requests. Each is also a command: `employee request site NAME`."""

from datetime import timedelta
from functools import partial
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import select

from core.errors import Refusal
from core.policy.push import normalise_repository
from core.policy.sites import deciding_entry
from fleet.employees.tables import Employee
from fleet.errors import NotFound, TooFast
from fleet.github import links, tokens
from fleet.names import Line, SiteEntry
from fleet.requests import leads, lifecycle
from fleet.requests.merges import merging
from fleet.requests.merges.record import author_of, read_record
from fleet.requests.rules import SITE_REQUESTS_A_DAY, TOOL_GROUP, Kind
from fleet.requests.standing import count
from fleet.requests.tables import Request, State
from fleet.requests.views import request_detail
from fleet.settings import Strict
from fleet.sites.changes import grants_of
from fleet.store.database import Transaction
from fleet.work.texts import Tidied
from fleet.work.tools import Tool, ToolUse

MAX_ANSWER_CHARS = 200_000
Reason = Annotated[str, Field(max_length=2000, description="Why; the decider reads this."), Tidied]


class SiteAsked(Strict):
    site: SiteEntry = Field(description="A name such as docs.example.com, or a URL.")
    reason: Reason = ""
    task: Line | None = Field(None, description="The id of your task that needs it.")


class CapAsked(Strict):
    usd: float = Field(gt=0, le=1_000_000, description="The new monthly cap, in dollars.")
    reason: Reason = ""


class Pull(Strict):
    repository: str = Field(max_length=2000, description="OWNER/NAME")
    number: int = Field(gt=0, lt=2**31, description="The pull request's number.")


class MergeAsked(Pull):
    reason: Reason = ""


class Named(Strict):
    id: Line = Field(description="The request's id.")


class Answer(Named):
    reason: Reason = ""


class Nothing(Strict):
    pass


def _standing(request: Request) -> str:
    by = f" by {request.decided_by}" if request.decided_by else ""
    more = "; ".join(filter(None, (request.answer, request.outcome)))
    state = "waits for a decision" if request.state is State.PENDING else f"is {request.state}"
    decided = by and f" (decided{by})"
    return f"Request {request.id} ({request.summary}) {state}{decided}{more and f': {more}'}."


def _ask_for_site(use: ToolUse, asked: SiteAsked) -> str:
    if not asked.reason.strip():
        raise Refusal('say why you need the site: --reason "..."')
    links.refuse_as_site(asked.site)
    with use.controller.write() as db:
        employee = db.get_one(Employee, use.employee.id)
        grants = {grant.entry: grant for grant in grants_of(db, employee)}
        if listed := deciding_entry(asked.site, grants):
            if grants[listed].daemon_only:
                raise Refusal(f"{asked.site} is for the daemon alone")
            return f"{asked.site} is already open to you."
        if same := lifecycle.open_requests(db, employee, Kind.SITE, place=asked.site):
            return _standing(same[0])
        own = (Request.employee_id == employee.id, Request.kind == Kind.SITE)
        if count(db, *own, Request.filed_at > db.now - timedelta(days=1)) >= SITE_REQUESTS_A_DAY:
            raise TooFast(f"you have asked for {SITE_REQUESTS_A_DAY} sites in a day; wait a while")
        request = Request(
            kind=Kind.SITE,
            place=asked.site,
            summary=f"open {asked.site}",
            reason=asked.reason,
            details={"site": asked.site, "task": asked.task},
        )
        return _standing(lifecycle.file(db, employee, request, [f"site {asked.site}"]))


def _ask_for_cap(use: ToolUse, asked: CapAsked) -> str:
    usd = round(asked.usd, 2)
    with use.controller.write() as db:
        employee = db.get_one(Employee, use.employee.id)
        if usd <= employee.cap_usd:
            raise Refusal(f"your cap is already ${employee.cap_usd:,.2f}; give the new, higher one")
        if same := lifecycle.open_requests(db, employee, Kind.CAP, exactly=str(usd)):
            return _standing(same[0])
        request = Request(
            kind=Kind.CAP,
            place="cap",
            exactly=str(usd),
            summary=f"raise the monthly cap from ${employee.cap_usd:,.2f} to ${usd:,.2f}",
            reason=asked.reason,
            details={"usd": usd},
        )
        return _standing(lifecycle.file(db, employee, request))


def _ask_for_merge(use: ToolUse, asked: MergeAsked) -> str:
    name = normalise_repository(asked.repository)
    return _standing(merging.ask(use.controller, use.employee, name, asked.number, asked.reason))


def _visible(db: Transaction, employee: Employee, request_id: str) -> Request:
    request = db.get(Request, request_id.lower())
    if request is None or employee.id not in (request.employee_id, request.lead_id):
        raise NotFound(f"you have no request {request_id}")
    return request


def _list(use: ToolUse, _: Nothing) -> str:
    mine = (Request.employee_id == use.employee.id) | (Request.lead_id == use.employee.id)
    with use.controller.read() as db:
        latest = db.scalars(select(Request).where(mine).order_by(Request.filed_at.desc()).limit(50))
        return "\n".join(map(_standing, latest)) or "There are no requests."


def _show(use: ToolUse, named: Named) -> str:
    with use.controller.read() as db:
        request = _visible(db, use.employee, named.id)
        detail = request_detail(db, request)
    about = detail.model_dump_json(include={"employee", "reason", "details", "kept_for_person"})
    return f"{_standing(request)}\n{about}\n\n{detail.change}"[:MAX_ANSWER_CHARS]


def _withdraw(use: ToolUse, named: Named) -> str:
    with use.controller.write() as db:
        request = _visible(db, use.employee, named.id)
        if request.employee_id != use.employee.id:
            raise Refusal("only the asker can withdraw a request")
        lifecycle.withdraw(db, request)
    return _standing(request)


def _decide(use: ToolUse, answer: Answer, *, approve: bool) -> str:
    with use.controller.write() as db:
        request = _visible(db, use.employee, answer.id)
        leads.decide(db, request, use.employee, approve, answer.reason)
    return _standing(request)


def _show_pull(use: ToolUse, named: Pull) -> str:
    with use.controller.read() as db:
        name = normalise_repository(named.repository)
        pull = merging.own_pull_request(db, use.employee, name, named.number)
    reader = tokens.reader(use.controller, pull.repository)
    record = read_record(reader, pull.number)
    state = "merged" if record.merged else "open" if record.open else "closed"
    lines = [f"#{pull.number} ({pull.branch} into {record.base}) is {state}, at {record.head}."]
    lines += ["Its checks cannot be read."] * (not record.all_checks_read)
    lines += [f"Check {c.name}: {c.conclusion or 'running'}. {c.summary}" for c in record.checks]
    lines += [f"Review by {r.author}, {r.state.lower()}: {r.body}" for r in record.reviews]
    lines += [
        f"Comment by {author_of(each)} on {each['path']}, line {each.get('line')}: {each['body']}"
        for each in reader.every(f"pulls/{pull.number}/comments")
    ]
    return "\n".join(lines)[:MAX_ANSWER_CHARS]


def _tool(
    name: str, description: str, arguments: type[Strict], run: Any, lead: bool = False
) -> Tool[Any]:
    return Tool(name, description, TOOL_GROUP, arguments, run, needs_session=lead)


TOOLS = [
    _tool(
        "request_site",
        "Ask for a site to be opened to you. Give a reason.",
        SiteAsked,
        _ask_for_site,
    ),
    _tool("request_cap", "Ask a person for a higher monthly spending cap.", CapAsked, _ask_for_cap),
    _tool("request_merge", "Ask for your pull request to be merged.", MergeAsked, _ask_for_merge),
    _tool("request_list", "List your requests, and those that you are to decide.", Nothing, _list),
    _tool("request_show", "Show a request and its exact change.", Named, _show),
    _tool("request_withdraw", "Take back a request of yours.", Named, _withdraw),
    _tool(
        "request_approve",
        "As a lead, approve a request that was referred to you.",
        Answer,
        partial(_decide, approve=True),
        lead=True,
    ),
    _tool(
        "request_reject",
        "As a lead, reject a request that was referred to you.",
        Answer,
        partial(_decide, approve=False),
        lead=True,
    ),
    _tool("pull_show", "Read the reviews and checks of your pull request.", Pull, _show_pull),
]
