"""Connects sessions to the link, and serves them the model endpoint and their own tools."""

from aiohttp import web
from pydantic import BaseModel, Field

from agent_host.callers import Caller
from agent_host.host import Host, NoArguments, Part, Tool
from agent_host.models.relay import error
from agent_host.sessions.keeper import Keeper
from agent_host.sessions.opening import arrival
from core.errors import Refusal
from core.link.work import MAX_NOTE_CHARS, MAX_SUMMARY_CHARS, Duty


class Note(BaseModel):
    text: str = Field(max_length=MAX_NOTE_CHARS)


class Summary(BaseModel):
    text: str = Field(max_length=MAX_SUMMARY_CHARS)


async def start(host: Host) -> None:
    keeper = Keeper(host)

    async def models(request: web.Request, caller: Caller) -> web.StreamResponse:
        try:
            relay = keeper.run_of(caller).relay
        except Refusal as refusal:
            return error(403, str(refusal))
        match request.method, request.path:
            case "POST", "/v1/chat/completions":
                return await relay.complete(request)
            case "GET", "/v1/models":
                return relay.list_models()
        return error(404, "only POST /v1/chat/completions and GET /v1/models are served")

    async def note(arguments: Note, caller: Caller) -> str:
        keeper.run_of(caller).entry.ending.note = arguments.text
        keeper.ledger.save()
        return "Noted."

    async def summary(arguments: Summary, caller: Caller) -> str:
        run = keeper.run_of(caller)
        if run.session.conversation is None:
            raise Refusal("this session is not a conversation")
        run.entry.ending.summary = arguments.text
        keeper.ledger.save()
        return "Kept."

    async def messages(_: NoArguments, caller: Caller) -> str:
        return "\n\n".join(map(arrival, keeper.run_of(caller).fetch_messages()))

    host.add_route("*", "/v1/{path:.*}", models)
    host.add_tool(
        Tool("note", "Set this session's closing note: what is done and left.", Note, note)
    )
    host.add_tool(Tool("summary", "Replace your summary of this conversation.", Summary, summary))
    host.add_tool(
        Tool("messages", "Take the messages that you have not been shown.", NoArguments, messages)
    )
    host.link.on_section(Duty, keeper.on_duty)
    host.on_assignment(keeper.on_assignment)
    host.spawn(keeper.keep())
    host.spawn(keeper.prune())


part = Part(start)
