"""The lab's machines behave as Hetzner's do, and cannot reach this host."""

import json
import os
import socket
from ipaddress import IPv4Network

from lab.handle import wait_until

CAP_SYS_TIME = 25


def test_a_computer_boots_cleanly_with_one_private_interface(lab, employee):
    assert (
        lab.root("computer", employee, "systemctl is-system-running --wait").stdout == "running\n"
    )
    _, interface = json.loads(lab.root("computer", employee, "ip -j address").stdout)
    assert interface["mtu"] == 1450
    assert [(it["local"], it["prefixlen"]) for it in interface["addr_info"]] == [
        (lab.server("computer", employee)["private_ips"][0], 32)
    ]


def test_the_default_route_survives_a_dhcp_renewal(lab, employee):
    renew = "networkctl renew enp7s0; sleep 0.3; ip -j route show default"
    (route,) = json.loads(lab.root("computer", employee, renew).stdout)
    assert route["protocol"] == "static"
    assert "Hello" in lab.exec(employee, "curl -fsS https://example.com").stdout


def test_a_folder_of_the_image_can_be_renamed_as_on_a_real_disk(lab, employee):
    there_and_back = "import os; os.rename('Pictures', 'Moved'); os.rename('Moved', 'Pictures')"
    assert lab.exec(employee, "python3 -", stdin=there_and_back, check=False).stderr == ""


def test_a_computer_takes_its_time_from_the_gateway(lab, employee):
    def chosen():
        return lab.root("computer", employee, "journalctl -u chrony").stdout.count(
            "Selected source"
        )

    assert wait_until(chosen, "chrony to choose a source")


def test_no_process_of_a_machine_may_set_the_hosts_clock(lab, employee):
    sets = lab.root("computer", employee, "grep -hs ^CapBnd /proc/*/status; true").stdout.split()
    assert len(sets) > 10
    assert not any(int(mask, 16) >> CAP_SYS_TIME & 1 for mask in sets[1::2])


def test_the_labs_internet_has_no_route_beyond_its_own_range(lab):
    routes = json.loads(lab.fleet("lab", "run", "--", "ip", "-j", "-4", "route").stdout)
    assert routes
    assert all(IPv4Network(it["dst"]).subnet_of(IPv4Network("203.0.113.0/24")) for it in routes)
    namespace = lab.fleet("lab", "run", "--", "readlink", "/proc/self/ns/net").stdout.strip()
    assert namespace != os.readlink("/proc/self/ns/net")


def test_a_server_cannot_send_from_an_address_that_is_not_its_own(lab, customer):
    own = lab.server("gateway", customer)["primary_ip"]
    program = f"""
import dns.message, socket
for source, name in ("203.0.113.103", "forged"), ("{own}", "honest"):
    sender = socket.socket(type=socket.SOCK_DGRAM)
    sender.setsockopt(socket.SOL_IP, {socket.IP_TRANSPARENT}, 1)
    sender.bind((source, 0))
    sender.sendto(dns.message.make_query(name + ".example.org", "A").to_wire(), ("203.0.113.2", 53))
"""
    lab.root("gateway", customer, "cd /opt/fleet/gateway/current; python3 -", stdin=program)

    def names():
        return {lookup["name"] for lookup in lab.lookups()}

    wait_until(lambda: "honest.example.org" in names(), "the honest query")
    assert "forged.example.org" not in names()


def test_a_program_of_this_host_can_be_a_site(lab, employee, tmp_path):
    (tmp_path / "page").write_text("served from the host")
    lab.fleet("lab", "dns", "https://Own.Example.org/", "203.0.113.130")
    lab.fleet("site", "allow", employee, "own.example.org")
    serve = ("python3", "-m", "http.server", "-b", "203.0.113.130", "-d", tmp_path, 80)
    with lab.start("lab", "run", "--", *serve) as server:
        try:
            fetch = "curl -fsS --retry 20 --retry-delay 1 --retry-all-errors own.example.org/page"
            assert lab.exec(employee, fetch).stdout == "served from the host"
        finally:
            server.terminate()
    lab.fleet("site", "remove", employee, "own.example.org")


def test_shell_and_logs_reach_a_machine_by_its_employees_name(lab, employee):
    done = lab.fleet(
        "lab", "shell", "computer", employee, "--", "sh", "-c", "id -u; exit 3", check=False
    )
    assert (done.stdout, done.returncode) == ("0\n", 3)
    assert (
        "cloud-init" in lab.fleet("lab", "logs", "computer", employee, "-u", "fleet-setup").stdout
    )


def test_a_rebooted_computer_keeps_its_disk_and_its_host_key(lab, hire):
    name = hire().name
    identity = "cat /etc/ssh/ssh_host_ed25519_key.pub note"
    boot = "cat /proc/sys/kernel/random/boot_id"
    before = lab.exec(name, f"echo kept >note; {identity}").stdout
    first_boot = lab.exec(name, boot).stdout
    lab.root("computer", name, "systemctl reboot", check=False)
    wait_until(lambda: lab.exec(name, boot, check=False).stdout not in ("", first_boot), "a reboot")
    assert lab.exec(name, identity).stdout == before
