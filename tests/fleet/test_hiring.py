from ipaddress import IPv4Address


def test_a_hire_gets_a_private_computer_behind_the_gateway(fleet):
    customer = fleet.add_customer()
    ada = fleet.hire(sites=["https://Example.com/docs"])

    assert (ada["status"], ada["connected"]) == ("active", True)
    computer, gateway = fleet.computer(), fleet.gateway()
    assert computer.wiring.primary_ip is None
    assert computer.assignment.active
    assert list(gateway.wiring.floating_ips) == [IPv4Address(customer["public_address"])]
    policy = gateway.policy.clients[IPv4Address(ada["computer"]["address"])]
    assert policy.sites == ["example.com"]
    assert "localhost" in policy.daemon_sites
