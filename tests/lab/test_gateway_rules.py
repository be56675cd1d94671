"""The gateway's rules as an employee meets them, on a real computer under a real controller."""

from urllib.parse import urlsplit

import pytest

from core.link.bootstrap import BOOTSTRAP_FILE, DAEMON_PORTS, Bootstrap
from lab.handle import wait_until

DOWNLOAD_BYTES = 1_000_000_000


@pytest.fixture(scope="module")
def hired(lab, hire_for_module):
    hired = hire_for_module()
    lab.fleet("site", "allow", hired.name, "*.example.net", "*.example.org")
    return hired


def refusals(lab, employee):
    refused = lab.json("site", "traffic", employee)["refused"]
    return {(each["name"], each["attempt"], each["reason"]) for each in refused}


def test_the_employee_cannot_reach_the_daemons_hosts(lab, hired):
    bootstrap = lab.root("gateway", hired.customer, f"cat {BOOTSTRAP_FILE}").stdout
    controller = urlsplit(Bootstrap.model_validate_json(bootstrap).controller_url).hostname
    public_address = str(Bootstrap.model_validate_json(bootstrap).public_address)
    for host in (controller, "openrouter.ai"):
        script = f"""
            curl -sS -m 20 https://{host}/planted; echo "tls $?"
            curl -sS -m 20 http://{host}/planted
            curl -sS -m 20 --local-port {DAEMON_PORTS[-9]} https://{host}/planted; echo "port $?"
        """
        output = lab.exec(hired.name, script).stdout
        assert "tls 35" in output
        assert "for the daemon alone" in output
        assert "port 7" in output
    assert not [visit for visit in lab.visits() if visit.get("path") == "/planted"]
    assert lab.exec(hired.name, "curl -sS https://www.example.org/echo").stdout.count(
        public_address
    )
    wait_until(
        lambda: (controller, "dialled", "daemon_only") in refusals(lab, hired.name), "the refusal"
    )


def test_traffic_counts_the_bytes_that_curl_moved(lab, hired):
    sizes = "%{size_request} %{size_header} %{size_download}"
    script = f"curl -sS -o /dev/null -w '{sizes}' http://docs.example.org/bytes/3000000"
    sent, head, body = map(int, lab.exec(hired.name, script).stdout.split())

    def counted():
        used = lab.json("site", "traffic", hired.name)["used"]
        lines = [each for each in used if each["name"] == "docs.example.org"]
        return [sum(each[key] for each in lines) for key in ("bytes_sent", "bytes_received")]

    wait_until(lambda: counted() == [sent, head + body], "curl's own counts")


@pytest.mark.parametrize("by", ["removal", "pause"])
def test_a_download_is_cut(lab, hired, by):
    lab.fleet("site", "allow", hired.name, "example.com")
    # As root, so that it is the gateway that ends it and not the daemon.
    download = f"curl -sS -o /tmp/{by} 'https://example.com/bytes/{DOWNLOAD_BYTES}?pause=0.2'"
    script = f"({download}; echo $? > /tmp/{by}.status) >/dev/null 2>&1 </dev/null &"
    lab.root("computer", hired.name, script)

    def read(command):
        return lab.root("computer", hired.name, command, check=False).stdout.strip()

    wait_until(lambda: read(f"find /tmp/{by} -size +1"), "the download to start")
    if by == "removal":
        lab.fleet("site", "remove", hired.name, "example.com")
    else:
        lab.fleet("employee", "pause", hired.name)
    assert wait_until(lambda: read(f"cat /tmp/{by}.status"), "curl to end") in ("56", "55")
    if by == "pause":
        lab.fleet("employee", "resume", hired.name)
    wait_until(
        lambda: ("example.com", "dialled", "revoked") in refusals(lab, hired.name), "the record"
    )
