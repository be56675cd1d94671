"""The desktop: the employee's tools for it, the live view in a real browser, and recordings."""

import json
import os
import re
import subprocess
from base64 import b64decode

import httpx
import pytest
from websockets.sync.client import unix_connect

from core.unix_socket import short_address
from lab.handle import wait_until

CHROMIUM_OPTIONS = [
    *("--headless", "--disable-gpu", "--window-size=1300,1000"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *["--no-sandbox"] * (os.geteuid() == 0),
]
TERMINAL_COLOUR = [0, 0, 255]
TERMINAL_PIXEL = """
    const canvas = document.querySelector("canvas");
    return canvas && [...canvas.getContext("2d").getImageData(500, 500, 1, 1).data.slice(0, 3)];
"""


class Browser:
    """As much of WebDriver as these tests need."""

    def __init__(self, http):
        self._http = http
        options = {"alwaysMatch": {"goog:chromeOptions": {"args": CHROMIUM_OPTIONS}}}
        session = http.post("/session", json={"capabilities": options}).json()["value"]
        self.path = f"/session/{session['sessionId']}"

    def ask(self, command, **body):
        reply = self._http.post(f"{self.path}/{command}", json=body)
        assert reply.is_success, reply.text
        return reply.json()["value"]

    def evaluate(self, script):
        return self.ask("execute/sync", script=script, args=[])

    def click(self, selector):
        (element,) = self.ask("element", using="css selector", value=selector).values()
        self.ask(f"element/{element}/click")

    def type(self, text):
        keys = [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        self.ask("actions", actions=[{"type": "key", "id": "keyboard", "actions": keys}])

    def await_status(self, text):
        status = "return document.getElementById('status').textContent"
        wait_until(lambda: text in self.evaluate(status), f"the page to say {text!r}")

    def photograph(self, path):
        path.write_bytes(b64decode(self._http.get(f"{self.path}/screenshot").json()["value"]))


@pytest.fixture(scope="module")
def browser():
    with subprocess.Popen(
        ["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True
    ) as driver:
        try:
            started = (re.search(r"successfully on port (\d+)", line) for line in driver.stdout)
            port = next(filter(None, started))[1]
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as http:
                browser = Browser(http)
                yield browser
                http.delete(browser.path)
        finally:
            driver.terminate()


@pytest.fixture
def typed(lab, employee):
    """A blue terminal in the middle of the desktop, and a way to read what was typed into it."""
    keep = "stty -icanon; touch /tmp/typed; cat >/tmp/typed"
    command = ("xterm", "-bg", "blue", "-fg", "white", "-geometry", "100x40+340+140", "-e", keep)
    with lab.start("exec", employee, "--", *command) as terminal:
        lab.exec(employee, "timeout 60 sh -c 'until test -e /tmp/typed; do sleep 0.1; done'")
        yield lambda: lab.exec(employee, "cat /tmp/typed").stdout
        lab.exec(employee, "rm /tmp/typed; kill $(pidof xterm)")
        terminal.wait(60)


@pytest.fixture
def page(lab, employee):
    with lab.start("screen", employee, "--no-browser") as command:
        yield command.stdout.readline().strip()
        command.terminate()


def test_the_page_shows_the_desktop_and_types_only_after_taking_over(
    lab, employee, browser, typed, page, tmp_path
):
    browser.ask("url", url=page)
    browser.await_status("Watching")
    wait_until(lambda: browser.evaluate(TERMINAL_PIXEL) == TERMINAL_COLOUR, "the terminal to show")
    browser.click("canvas")
    browser.type("watching")

    browser.click("#switch")
    browser.await_status("You are in control")
    browser.click("canvas")
    browser.type("mine")
    wait_until(lambda: "mine" in typed(), "the keys to arrive")
    assert typed() == "mine"
    browser.photograph(tmp_path / "in-control.png")
    assert "screen.take_over" in lab.fleet("journal").stdout

    browser.ask("url", url=page[:-4])
    browser.await_status("this link is not valid")


def press(key):
    return b"".join(bytes([4, down, 0, 0]) + ord(key).to_bytes(4) for down in (1, 0))


def send_as_viewer(lab, link, take_over, messages):
    """Returns when the server has answered a request that follows the messages."""
    with (
        short_address(lab.folder.controller / "api.sock") as address,
        unix_connect(address, "ws://fleet/screen/socket", max_size=None) as socket,
    ):
        socket.send(json.dumps({"link": link, "take_over": take_over}))
        assert "employee" in json.loads(socket.recv(60))
        one_pixel = bytes([3, 0, 0, 0, 0, 0, 0, 1, 0, 1])
        for reply in (b"RFB 003.008\n", b"\x01", b"\x01", messages + one_pixel):
            socket.recv(60)
            socket.send(reply)
        socket.recv(60)


def link_to(lab, employee):
    return lab.fleet("screen", employee, "--link").stdout.strip().partition("#")[2]


def test_a_viewer_that_sends_keys_while_watching_types_nothing(lab, employee, typed):
    link = link_to(lab, employee)
    send_as_viewer(lab, link, False, press("x"))
    send_as_viewer(lab, link, True, press("y"))
    assert wait_until(typed, "the key to arrive") == "y"


@pytest.fixture(scope="module")
def worked(lab, employee):
    """The model's last request, in a session that has used every tool of the desktop."""
    project = "mkdir -p /tmp/project && cd /tmp/project && git init -q"
    lab.exec(employee, project)
    profiles = "ps -o args -C chromium | grep -o -e '--user-data-dir=[^ ]*' -e --no-sandbox"
    calls = [
        ("browser_navigate", {"url": "https://example.com"}),
        ("browser_snapshot", {}),
        ("terminal", {"command": f"{profiles}; sleep 1; cp $(employee screenshot) /tmp/desk.png"}),
        ("vision_analyze", {"image_url": "/tmp/desk.png", "question": "What is shown?"}),
        ("write_file", {"path": "/tmp/project/a.py", "content": "print(undefined_in_python)\n"}),
        ("write_file", {"path": "/tmp/project/a.py", "content": "print(undefined_too)\n"}),
    ]
    turns = [{"calls": [{"name": name, "arguments": arguments}]} for name, arguments in calls]
    task = "Try your desktop."
    script = {"turns": [*turns, {"text": "Tried."}], "when": task}
    lab.control.request("POST", "/services/openrouter/scripts", script)
    assert "Tried." in lab.fleet("message", employee, task, "--wait").stdout
    requests = lab.control.request(
        "GET", "/services/openrouter/requests", params={"containing": task}
    )
    return requests[-1]["body"]


def results(request):
    return [json.dumps(it["content"]) for it in request["messages"] if it["role"] == "tool"][-6:]


def test_the_employee_drives_a_sandboxed_browser_by_page_structure(worked):
    _, snapshot, processes, *_ = results(worked)
    assert re.search(r"heading .*Hello from example.com", snapshot)
    assert "--user-data-dir=/home/employee/.agent/" in processes
    assert "--no-sandbox" not in processes


def test_no_browser_tool_runs_scripts_or_reads_cookies(worked):
    offered = " ".join(tool["function"]["name"] for tool in worked["tools"])
    assert "browser_click" in offered
    assert not re.search("evaluate|run_code|cookie|storage|network", offered)


def test_the_model_is_shown_the_screenshot(worked):
    assert "data:image/png;base64," in json.dumps(worked["messages"])


def test_the_agent_is_told_what_the_python_language_server_finds(worked):
    # Either write may be the one that it reports on, as the first can come before it is ready.
    assert "is not defined" in "".join(results(worked)[-2:])


def test_the_typescript_language_server_works_offline(lab, employee):
    document = {"uri": "file:///tmp/a.ts", "languageId": "typescript", "version": 1}
    abilities = {"textDocument": {"publishDiagnostics": {}}}
    messages = [
        {"id": 1, "method": "initialize", "params": {"rootUri": None, "capabilities": abilities}},
        {
            "method": "textDocument/didOpen",
            "params": {"textDocument": document | {"text": "let n: number = 'text';"}},
        },
    ]
    with lab.start("exec", employee, "--", "typescript-language-server", "--stdio") as server:
        heard = ""
        for message, awaited in zip(messages, ('"id":1', "is not assignable"), strict=True):
            body = json.dumps({"jsonrpc": "2.0", **message})
            server.stdin.write(f"Content-Length: {len(body)}\r\n\r\n{body}")
            server.stdin.flush()
            while awaited not in heard and (character := server.stdout.read(1)):
                heard += character
        server.terminate()
    assert "is not assignable" in heard


def test_playwright_runs_against_the_images_browser(lab, employee):
    program = """
        const browser = await require("playwright").chromium.launch({channel: "chrome"});
        const page = await browser.newPage();
        await page.goto("https://example.com");
        console.log(await page.textContent("h1"));
        await browser.close();
    """
    run = "cd /usr/lib/fleet/node && node -"
    shown = lab.exec(employee, run, stdin=f"(async () => {{{program}}})()").stdout
    assert shown == "Hello from example.com\n"


def check_that_it_plays(lab, employee, browser, id_start, file):
    def recorded():
        listed = lab.json("recording", "list", employee)
        return [each["id"] for each in listed if each["id"].startswith(id_start)]

    lab.fleet("recording", "save", employee, wait_until(recorded, "the recording")[0], file)
    browser.ask("url", url=file.as_uri())
    play = """
        const video = document.querySelector("video");
        video.muted = true;
        video.play();
        return video.currentTime > 0.5 && [video.videoWidth, video.videoHeight];
    """
    assert wait_until(lambda: browser.evaluate(play), "the video to play") == [1280, 800]


def test_the_recording_plays_and_no_profile_is_kept(lab, employee, worked, browser, tmp_path):
    session = lab.json("session", "list", employee)[0]["id"]
    check_that_it_plays(lab, employee, browser, session, tmp_path / "session.mp4")
    assert lab.exec(employee, "find ~ /tmp -name Cookies 2>/dev/null; true").stdout == ""


def test_a_take_over_outside_a_session_is_recorded(lab, employee, browser, tmp_path):
    send_as_viewer(lab, link_to(lab, employee), True, b"")
    check_that_it_plays(lab, employee, browser, "tak_", tmp_path / "take-over.mp4")


def test_a_gateway_runs_nothing_of_the_desktop(lab, customer):
    states = lab.root("gateway", customer, "systemctl is-active fleet-desktop fleet-windows; true")
    assert states.stdout.split() == ["inactive", "inactive"]
