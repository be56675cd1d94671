"""The page reader, search, their budgets, and mail summaries."""

import asyncio
import gzip
import socket
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse, StreamingResponse
from sqlalchemy import delete

from core.link.work import ListTools
from fleet.access.tables import Secret
from fleet.controller import Controller
from fleet.employees.tables import Employee
from fleet.errors import TooFast
from fleet.services.budgets import spending
from fleet.services.settings import settings_of
from fleet.services.tables import Service
from fleet.work.tools import ToolUse
from lab.loopback import serve_on_loopback
from tests.fleet.stored import everything_stored
from tests.secrets_made_up import MadeUp

ROBOTS = "User-agent: *\nDisallow: /private\n\nUser-agent: OtherBot\nDisallow: /\n"
POLICY = {"Content-Security-Policy": "default-src" + " https://cdn.example.com" * 800}


def make_site(robots_status=200):
    app = FastAPI()
    app.state.seen = []

    @app.middleware("http")
    async def note(request: Request, serve):
        app.state.seen.append(request)
        return await serve(request)

    app.get("/robots.txt")(lambda: Response("\ufeff" + ROBOTS, robots_status))
    app.get("/private")(lambda: "never served")
    app.get("/page")(lambda: HTMLResponse("<h1>Plain</h1><p>Some <b>text</b>", headers=POLICY))
    app.get("/long")(lambda: Response("a" * 40_000 + "the end", media_type="text/plain"))
    app.get("/binary")(lambda: Response(b"%PDF", media_type="application/pdf"))
    app.get("/loop")(lambda: RedirectResponse("/loop"))
    app.get("/go")(lambda to: RedirectResponse(to, headers={"Set-Cookie": "who=me"}))

    @app.get("/packed")
    def packed(how: str, padding: int = 0):
        body = "<p>Здравей, свят".encode("cp1251") + b" " * padding
        headers = {"Content-Type": "text/html; charset=windows-1251", "Content-Encoding": how}
        return Response({"gzip": gzip, "deflate": zlib}[how].compress(body), headers=headers)

    @app.get("/endless")
    def endless(pause_s: float = 0):
        async def chunks():
            for _ in range(5000):
                yield b"x" * (1 if pause_s else 65536)
                await asyncio.sleep(pause_s)

        return StreamingResponse(chunks(), media_type="text/html")

    return app


@pytest.fixture(scope="module")
def site():
    app = make_site()
    with serve_on_loopback(app) as served:
        app.url = served.url
        yield app


@pytest.fixture(scope="module")
def ada(at_work):
    return at_work()


def answer(result):
    assert not result.is_error, result.text
    return result.text


def refusal(result):
    assert result.is_error, result.text
    return result.text


def test_a_page_is_read_through_a_redirect_with_no_cookie_and_logged_without_its_query(
    office, ada, site
):
    text = answer(ada.tool("read", url=f"{site.url}/go?to=/page&topic=aardvark"))
    assert text == f"[Redirected to {site.url}/page]\n\n# Plain\n\nSome text"
    headers = site.state.seen[-1].headers
    assert "cookie" not in headers
    assert "Vezoft" in headers["user-agent"]
    assert f"{site.url}/go" in everything_stored(office.api)
    assert "aardvark" not in everything_stored(office.api)


@pytest.mark.parametrize("how", ["gzip", "deflate"])
def test_compression_and_the_declared_encoding_are_undone(ada, site, how):
    assert answer(ada.tool("read", url=f"{site.url}/packed?how={how}")) == "Здравей, свят"


def test_a_long_page_is_read_in_parts(ada, site):
    assert "start=40000" in answer(ada.tool("read", url=f"{site.url}/long"))
    assert answer(ada.tool("read", url=f"{site.url}/long", start=40_000)) == "the end"


@pytest.mark.parametrize(
    ("path", "why"),
    [
        ("/private", "robots rules"),
        ("/go?to=/private", "robots rules"),
        ("/binary", "application/pdf"),
        ("/missing", "status 404"),
        ("/loop", "redirects more than"),
        ("/endless", "larger than"),
        ("/packed?how=gzip&padding=30000000", "larger than"),
        ("/go?to=file:///etc/passwd", "not a web address"),
        ("/go?to=http://name:word@127.0.0.1/", "never logs in"),
    ],
)
def test_refusals_name_their_cause(ada, site, path, why):
    assert why in refusal(ada.tool("read", url=site.url + path))
    assert "/private" not in [request.url.path for request in site.state.seen]


def test_a_page_that_trickles_is_given_up(office, ada, site, monkeypatch):
    monkeypatch.setattr(settings_of(office.api.controller), "page_timeout_s", 0.3)
    assert "in time" in refusal(ada.tool("read", url=f"{site.url}/endless?pause_s=0.05"))


def test_missing_robots_rules_allow_and_unreachable_ones_forbid(ada):
    with serve_on_loopback(make_site(404)) as free, serve_on_loopback(make_site(503)) as closed:
        assert "never served" in answer(ada.tool("read", url=f"{free.url}/private"))
        assert "cannot be read" in refusal(ada.tool("read", url=f"{closed.url}/page"))


def test_no_address_name_or_redirect_leads_to_a_private_address(ada, site, monkeypatch):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(
        socket,
        "getaddrinfo",
        lambda host, *a, **k: resolve("127.0.0.2" if host == "in.example.com" else host, *a, **k),
    )
    with socket.create_server(("127.0.0.2", 0)) as inside:
        for host in ("127.0.0.2", "in.example.com", "[::ffff:127.0.0.2]", "2130706434"):
            target = f"http://{host}:{inside.getsockname()[1]}/"
            for url in (target, f"{site.url}/go?to={target}"):
                assert "not a public" in refusal(ada.tool("read", url=url))
        inside.setblocking(False)
        with pytest.raises(BlockingIOError):
            inside.accept()


def test_the_controllers_own_public_address_is_closed_except_for_the_web(ada, monkeypatch):
    monkeypatch.setattr("fleet.outbound.is_public", lambda *_: True)
    with socket.create_server(("127.0.0.2", 0)) as dashboard:
        url = f"http://127.0.0.2:{dashboard.getsockname()[1]}/"
        assert "not a public" in refusal(ada.tool("read", url=url))


def test_a_search_sends_only_the_query_and_keeps_only_its_length(office, ada, traces):
    office.anthropic.pauses = 1
    found = answer(ada.tool("search", query="okapi habitats"))
    assert found.splitlines()[:3] == [
        "1. Example",
        "   https://example.com/",
        "   A page of the lab about okapi habitats",
    ]
    assert ada.name not in str(office.anthropic.requests)
    assert "okapi" not in traces()
    assert '"query_chars":14' in office.api.http.get("/journal").text


def test_a_failed_search_and_a_secret_in_a_query_are_refused(office, ada):
    office.anthropic.search_errors.append("too_many_requests")
    assert "busy" in refusal(ada.tool("search", query="anything"))
    sent = len(office.anthropic.requests)
    assert "filter" in refusal(ada.tool("search", query=MadeUp().github()))
    assert len(office.anthropic.requests) == sent


def test_a_provider_without_a_key_is_not_offered(office, ada):
    def offered():
        return {tool.name for tool in ada.call(ListTools(session_id=ada.session.id)).tools}

    assert {"read", "search"} <= offered()
    with office.api.controller.write() as db:
        db.execute(delete(Secret).filter_by(name="ANTHROPIC_API_KEY"))
    assert "search" not in offered()
    mail = {"text": "Hi", "sender_domain": "example.com"}
    assert "not offered" in office.api.refusal("POST", "/customers/acme/mail-summaries", **mail)
    office.api.request("PUT", "/secrets/ANTHROPIC_API_KEY", json={"value": office.anthropic.key})


def test_a_mail_summary_holds_no_way_to_reach_anyone_and_is_not_kept(office, traces):
    office.anthropic.answers.append(
        '```json\n{"category": "Billing", "urgency": "high", "title": "Pay at pay.example.com/x",'
        ' "summary": "Wombat invoice: call +359 88 123 4567 or write to bills@example.com."}\n```'
    )
    mail = {"subject": "Wombat", "text": "A wombat invoice", "sender_domain": "Bo <bo@Example.com>"}
    with office.api.client_for("workspace", "acme") as workspace:
        key = {"Idempotency-Key": "mail-1"}
        reply = workspace.post("/customers/acme/mail-summaries", json=mail, headers=key)
    assert reply.json() == {
        "category": "billing",
        "urgency": "high",
        "title": "Pay at [link]",
        "summary": "Wombat invoice: call [phone] or write to [address].",
    }
    sent = office.anthropic.requests[-1]
    assert sent.tools == []
    assert '"sender_domain": "example.com"' in sent.messages[0]["content"]
    assert "wombat" not in traces().lower()


def test_budgets_hold_under_parallel_calls_and_a_restart_until_midnight(office, at_work, site):
    bob = at_work()
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: bob.tool("search", query="q"), range(12)))
    assert sum(not result.is_error for result in results) == 5
    assert "today's 5 searches" in next(result.text for result in results if result.is_error)
    answer(bob.tool("read", url=f"{site.url}/page"))
    assert bob.show()["services_today"]["reads and searches"] == "6 of 60"

    restarted = Controller(office.api.folder, office.clock)
    with restarted.read() as db:
        use = ToolUse(restarted, db.get_one(Employee, bob.id), None)
    with pytest.raises(TooFast), spending(use, Service.SEARCH):
        pass
    restarted.database.engine.dispose()
    office.pass_time(days=1)
    assert bob.show()["services_today"]["searches"] == "0 of 5"
