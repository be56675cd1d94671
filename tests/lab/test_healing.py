import json

from lab.handle import wait_until


def address_seen_by_a_site(lab, employee):
    fetched = lab.exec(employee, "curl -sf --max-time 3 https://example.com/echo", check=False)
    return fetched.returncode == 0 and json.loads(fetched.stdout)["client"]


def test_a_dead_gateway_heals_unasked_with_and_without_a_standby(lab, hire):
    hired = hire("--site", "example.com", standby=True)
    address = lab.json("customer", "show", hired.customer)["public_address"]

    def operation(kind):
        listed = lab.json("operation", "list")
        return next((o for o in listed if (o["kind"], o["target"]) == (kind, hired.customer)), None)

    def gateways():
        return [each["name"] for each in lab.json("gateway", "show", hired.customer)["gateways"]]

    def check_healed(kind):
        lab.fleet("operation", "wait", wait_until(lambda: operation(kind), kind)["id"])
        assert wait_until(lambda: address_seen_by_a_site(lab, hired.name), "traffic") == address

    first, standby = gateways()
    lab.fleet("lab", "kill", "gateway", hired.customer)
    wait_until(lambda: operation("gateway.failover"), "the failover")
    lab.fleet("customer", "set", hired.customer, "--no-standby")
    check_healed("gateway.failover")
    wait_until(lambda: gateways() == [standby], "one gateway to be left")

    lab.fleet("lab", "kill", "gateway", hired.customer)
    wait_until(lambda: operation("gateway.replace"), "the replacement")
    lab.fleet("lab", "kill", "controller")
    wait_until(lambda: lab.fleet("status", check=False).returncode == 0, "the controller")
    check_healed("gateway.replace")
    (last,) = gateways()
    assert last not in (first, standby)
    wait_until(lambda: lab.json("employee", "show", hired.name)["connected"], "the computer's link")
