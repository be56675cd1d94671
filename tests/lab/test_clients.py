"""Ordinary clients work on a computer, with no proxy settings."""

import json
import os
import textwrap

import pytest

# Set this to a few minutes to see that no timeout on the way ends a silent stream.
SILENCE_S = int(os.environ.get("FLEET_TEST_SILENCE_S", "12"))
# The daemon's and the agent's libraries are on every computer.
WITH_LIBRARIES = "PYTHONPATH=/opt/fleet/computer/current/hermes:/opt/fleet/computer/current python3"


@pytest.fixture(scope="module", autouse=True)
def silent_stream(lab, employee):
    """Open from the first test to the last, so that its silence costs little time."""
    with lab.start(
        "exec", employee, "--", "curl", "-sSN", f"https://example.com/silence/{SILENCE_S}"
    ) as curl:
        yield curl
        curl.kill()


@pytest.fixture
def run(lab, employee):
    def in_a_new_folder(script, stdin=""):
        wrapped = f'set -e; cd "$(mktemp -d)"; trap \'rm -rf "$PWD"\' EXIT; {script}'
        return lab.exec(employee, wrapped, stdin=textwrap.dedent(stdin)).stdout

    return in_a_new_folder


def test_there_are_no_proxy_settings(run):
    assert "proxy" not in run("env; git config --list; cat /etc/pip.conf").lower()


@pytest.mark.parametrize(
    ("options", "version"),
    [("--http1.1 https", "1.1"), ("--http2 https", "2"), ("--http1.1 http", "1.1")],
)
def test_curl_uploads_from_the_customers_public_address(lab, customer, run, options, version):
    upload = f"head -c 3000000 /dev/zero | curl -fsS --data-binary @- {options}://example.com/echo"
    seen = json.loads(run(upload))
    assert (seen["version"], seen["bytes"]) == (version, 3_000_000)
    assert [seen["client"]] == lab.server("gateway", customer)["floating_ips"]


def test_curl_downloads_across_the_smaller_private_mtu(run):
    assert int(run("curl -fsS https://example.com/bytes/20000000 | wc -c")) == 20_000_000


def test_git(lab, employee, run):
    lab.fleet("site", "allow", employee, "git.example.org")
    clone = "git clone -q https://git.example.org/lab-hello.git; cat lab-hello/README"
    assert run(clone) == "hello from git\n"


def test_apt(run):
    script = """
        mkdir -p lists/partial; options="-qq -o Dir::State::Lists=$PWD/lists -o Dir::Cache=$PWD"
        apt-get $options update --error-on=any; apt-get $options download lab-hello
        dpkg-deb -x lab-hello_*.deb .; usr/bin/lab-hello
    """
    assert run(script) == "hello from apt\n"


def test_pip(run):
    assert run("pip install -q --target . lab-hello; python3 -m lab_hello") == "hello from pip\n"


def test_npm(run):
    assert run("npm install --silent lab-hello; node -r lab-hello -e 0") == "hello from npm\n"


def test_httpx_keeps_its_connection_across_requests(run):
    program = """
        import httpx
        with httpx.Client() as client:
            for scheme in "https", "https", "http", "http":
                print(client.get(f"{scheme}://example.com").raise_for_status().text.count("Hello"))
    """
    assert run(f"{WITH_LIBRARIES} -", program).split() == ["1"] * 4


@pytest.mark.parametrize("scheme", ["ws", "wss"])
def test_websocket(run, scheme):
    program = f"""
        from websockets.sync.client import connect
        with connect("{scheme}://example.com/socket", compression=None) as socket:
            for size in 1, 200_000:
                socket.send("x" * size)
                print(len(socket.recv()))
    """
    assert run(f"{WITH_LIBRARIES} -", program).split() == ["1", "200000"]


CHROMIUM = "timeout 100 chromium --headless --disable-gpu --user-data-dir=$PWD --dump-dom"


def test_chromium_with_the_images_policy(run):
    assert "<h1>Hello from example.com</h1>" in run(f"{CHROMIUM} https://example.com")


def test_chromium_without_the_policy_is_refused_for_its_encrypted_hello(lab, employee):
    """Shows that the policy is what lets the test above pass."""
    script = f"""
        mount --bind /dev/null /etc/chromium/policies/managed/fleet.json
        mount -t tmpfs tmpfs /tmp
        runuser -u employee -- sh -c 'cd /tmp; {CHROMIUM} https://example.com 2>&1'
    """
    page = lab.root("computer", employee, "unshare --mount bash", stdin=script).stdout
    assert "ERR_SSL" in page
    assert "Hello from" not in page


def test_a_silent_stream_stays_open(silent_stream):
    output, errors = silent_stream.communicate(timeout=SILENCE_S + 60)
    assert (output.split(), errors) == (["data:", "before", "data:", "after"], "")
