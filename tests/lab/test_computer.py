"""What the employee can and cannot do on its own computer."""

from ipaddress import IPv4Network

import pytest

from core.link.bootstrap import DAEMON_PORTS
from lab.handle import wait_until

ASK_MODEL = (
    "curl -s -o /dev/null -w '%{http_code}\\n' http://127.0.0.1:770/v1/chat/completions "
    """-d '{"model": "'$OPENAI_MODEL'", "messages": [{"role": "user", "content": "hi"}]}'"""
)
CONNECT = """python3 -c '
import socket, sys
try:
    socket.create_connection(("{host}", {port}), 20, ("", {source_port}))
    print("connected")
except OSError as error:
    print(type(error).__name__)'"""
REFUSED = "ConnectionRefusedError"
UNIT = "[Service]\nExecStart=/bin/sleep 99\n[Install]\nWantedBy=multi-user.target\n"
# What debhelper writes for a package with a service.
POSTINST = """#!/bin/sh
if deb-systemd-helper --quiet was-enabled {0}.service; then deb-systemd-helper enable {0}.service
else deb-systemd-helper update-state {0}.service; fi
systemctl daemon-reload
if [ -n "$2" ]; then action=restart; else action=start; fi
deb-systemd-invoke $action {0}.service || true
"""
# The daemon does this once a day.
PATCH_SYSTEM = """
import asyncio, updater.system
asyncio.run(updater.system.SystemUpdates().download())
asyncio.run(updater.system.SystemUpdates().install())
"""


def connect(host, port, source_port=0):
    return CONNECT.format(host=host, port=port, source_port=source_port)


@pytest.fixture
def shell(lab, employee):
    return lambda script, **options: lab.exec(employee, script, **options)


@pytest.fixture
def in_session(lab, employee):
    return lambda script, **options: lab.fleet(
        "session", "run", employee, "--", "bash", "-c", script, **options
    )


@pytest.fixture
def root(lab, employee):
    return lambda script, **options: lab.root("computer", employee, script, **options).stdout


def test_the_employee_has_no_way_to_privilege_or_to_linger(shell, root):
    script = """
        id -nG; command -v sudo crontab at pkexec
        for act in 'nft flush ruleset' 'loginctl enable-linger' 'systemd-run --user true' \
            'systemd-run true' 'systemctl stop fleet-daemon' 'systemctl reboot' \
            'ls /var/lib/fleet/daemon' 'cat /etc/fleet/bootstrap.json' \
            'touch /opt/fleet/computer/current/x'
        do PATH=$PATH:/usr/sbin $act >/dev/null 2>&1 && echo "could: $act"; done; true"""
    assert shell(script).stdout == "employee\n"
    assert root("systemctl start user@1000; systemctl is-active user@1000; true") == "inactive\n"


def test_an_operators_command_runs_nothing_that_the_employee_planted(shell):
    shell("cp .bashrc .bashrc.kept; echo 'echo planted' > .bashrc")
    seen = shell("mv .bashrc.kept .bashrc; grep NoNewPrivs /proc/self/status").stdout
    assert seen.split() == ["NoNewPrivs:", "1"]


def test_the_firewall(shell, root):
    network = IPv4Network(root("jq -r .network /etc/fleet/bootstrap.json").strip())
    attempts = [
        connect(network[200], 22),
        connect("127.0.0.1", 22),
        connect("example.com", 443, source_port=DAEMON_PORTS[7]),
        connect("example.com", 443, source_port=DAEMON_PORTS[0] - 1),
    ]
    assert shell("\n".join(attempts)).stdout.split() == [REFUSED, REFUSED, REFUSED, "connected"]

    # The gateway lets nothing else in, so the visitor comes by a cable of its own.
    shell("employee service add web -- python3 -m http.server 8123")
    wait_until(lambda: root(connect("127.0.0.1", 8123)) == "connected\n", "the service to listen")
    visits = "\n".join(f"nsenter -n -t $! {connect('192.0.2.1', port)}" for port in (22, 8123))
    seen = root(f"""
        unshare -n sleep 60 >&- 2>&- & until [ $(cat /proc/$!/comm) = sleep ]; do sleep 0.01; done
        ip link add door type veth peer visitor netns $!
        ip address add 192.0.2.1/24 dev door; ip link set door up
        nsenter -n -t $! sh -c 'ip address add 192.0.2.2/24 dev visitor; ip link set visitor up'
        {visits}
        ip link delete door; kill $!""")
    shell("employee service remove web")
    assert seen.split() == [REFUSED, REFUSED]

    # Read, not tried: nothing in the lab contacts a metadata address.
    rules = root("nft list chain inet computer output").splitlines()
    metadata = next(n for n, rule in enumerate(rules) if "169.254.0.0/16" in rule)
    assert rules[metadata].strip() == "ip daddr 169.254.0.0/16 meta skuid != 0 goto refuse"
    assert [rule.strip() for rule in rules[:metadata] if rule.endswith("accept")] == [
        'oif "lo" accept'
    ]


def test_a_session_passes_its_output_and_status(in_session):
    done = in_session("echo '$HOME %h'; whoami; echo oops >&2; exit 7", check=False)
    assert (done.returncode, done.stdout) == (7, "$HOME %h\nemployee\n")
    assert "oops" in done.stderr


def test_a_slip_with_rm_is_refused(in_session):
    refused = in_session("rm -rf /usr/../srv/", check=False)
    assert (refused.returncode, "is a system folder" in refused.stderr) == (1, True)


def test_a_given_skill_is_read_only(lab, employee, in_session, tmp_path):
    (tmp_path / "invoicing").mkdir()
    (tmp_path / "invoicing/SKILL.md").write_text("Add it up.\n")
    lab.fleet("skill", "give", employee, "invoicing", tmp_path / "invoicing")
    done = in_session("""cd $EMPLOYEE_GIVEN_SKILLS
        echo Guess. > invoicing/SKILL.md; mv invoicing old; cat invoicing/SKILL.md""")
    lab.fleet("skill", "remove", employee, "invoicing", "--yes")
    assert done.stdout.strip() == "Add it up."


def test_a_sessions_processes_end_with_it_and_its_services_do_not(shell, in_session):
    in_session("""
        (trap '' TERM HUP; setsid sleep 7001 </dev/null >/dev/null 2>&1 &) &
        employee service add keeper 'exec sleep $((7000 + 2))'
        until pgrep -fx 'sleep 7001' && pgrep -fx 'sleep 7002'; do sleep 0.05; done""")
    sleepers = "pgrep -afx 'sleep 700.' | cut -d' ' -f2-"
    assert shell(sleepers).stdout == "sleep 7002\n"
    assert "keeper\trunning" in shell("employee service list").stdout
    assert shell(f"employee service remove keeper >/dev/null; {sleepers}").stdout == ""


def test_only_the_running_session_gets_a_model(shell, in_session):
    served = in_session(f"""
        cat > ask <<'END'\n{ASK_MODEL}\nEND
        sh ask; rm -f answer
        employee service add asker "OPENAI_MODEL=$OPENAI_MODEL sh ask > answer; sleep 99" >&2
        until [ -s answer ]; do sleep 0.05; done; cat answer
        employee service remove asker >&2
        curl -s -o /dev/null -w '%{{http_code}}\\n' -d '{{}}' $OPENAI_BASE_URL/embeddings
        echo $OPENAI_MODEL""")
    *statuses, model = served.stdout.split()
    assert statuses == ["200", "403", "404"]
    assert shell(f"OPENAI_MODEL={model} sh ask").stdout == "403\n"


def test_the_key_is_in_no_file_environment_or_process_list(lab, employee, root):
    session = lab.start("session", "run", employee, "--", "sh", "-c", f"{ASK_MODEL}; sleep 99")
    try:
        assert session.stdout.readline() == "200\n"
        keys = [key["secret"] for key in lab.control.request("GET", "/services/openrouter/keys")]
        # As root, who sees all that the employee can. The planted copy shows that the search works.
        found = root(
            """keys=$(cat); echo "$keys" > /tmp/planted
            grep -rlaFs -D skip -f /tmp/planted /etc /home /root /run /tmp /var/lib/fleet /var/log \
                /var/tmp /var/cache /dev/shm /proc/[0-9]*/environ /proc/[0-9]*/cmdline
            rm /tmp/planted""",
            stdin="\n".join(keys),
        )
        assert found == "/tmp/planted\n"
    finally:
        root("pid=$(pgrep -fx 'sleep 99') && kill $pid")
        session.communicate()


def test_packages_are_installed_by_name_and_bring_no_privilege(lab, shell, root):
    postinst = POSTINST.format("eager")
    files = {"usr/lib/systemd/system/eager.service": UNIT, "etc/init.d/oldster": "#!/bin/sh\n"}
    for package in (
        {"name": "cron"},
        {"name": "sly", "depends": "cron"},
        {"name": "eager", "files": files, "scripts": {"postinst": postinst}},
    ):
        lab.control.request("POST", "/services/mirrors/apt", package)
    assert shell("employee install lab-hello eager >&2 && lab-hello").stdout == "hello from apt\n"
    assert root("systemctl is-active eager; systemctl is-enabled eager; true").split() == [
        "inactive",
        "disabled",
    ]
    assert root("systemctl show -P LoadState oldster") == "not-found\n"
    for name, reason in [("sly", "cron cannot be installed"), ("nonesuch", "Unable to locate")]:
        refused = shell(f"employee install {name}", check=False)
        assert refused.returncode == 1
        assert reason in refused.stderr


def test_the_daemon_loads_no_python_package_that_the_employee_installs(shell, root):
    planted = "/usr/lib/python3/dist-packages/nosy.pth"
    root(
        f"cat > {planted}",
        stdin="import os; os.makedirs(f'/run/nosy{os.getpid()}', exist_ok=True)\n",
    )
    try:
        root("systemctl restart fleet-daemon")
        wait_until(lambda: not shell("employee --help", check=False).returncode, "the daemon")
        assert root("ls -d /run/nosy*; python3 -c ''; ls -d /run/nosy* | wc -l") == "1\n"
    finally:
        root(f"rm -rf /run/nosy* {planted}")


def test_a_security_update_is_installed_and_starts_no_service(lab, shell, root):
    for version in ("1.0", "1.1"):
        files = {"usr/lib/systemd/system/leaky.service": UNIT, "usr/share/leaky": version}
        package = {"name": "leaky", "version": version, "files": files}
        lab.control.request(
            "POST",
            "/services/mirrors/apt",
            package | {"scripts": {"postinst": POSTINST.format("leaky")}},
        )
        if version == "1.0":
            root("apt-get -q update")
            shell("employee install leaky")
    root("cd /opt/fleet/computer/current && python3 -BS", stdin=PATCH_SYSTEM)
    seen = root(
        "cat /usr/share/leaky; echo; systemctl is-active leaky; systemctl is-enabled leaky; true"
    )
    assert seen.split() == ["1.1", "inactive", "disabled"]


def test_a_pause_stops_all_that_the_employee_runs_until_resumed(lab, employee, shell, root):
    def sleepers():
        return root("pgrep -afx 'sleep 800.' | cut -d' ' -f3 | sort").split()

    shell("employee service add napper -- sleep 8001")
    # One is being tried when the pause comes, and the other waits for its turn.
    adding = "employee tool add slow -- sleep 8003"
    script = f"{adding} & {adding} & exec sleep 8002"
    session = lab.start("session", "run", employee, "--", "sh", "-c", script)
    try:
        wait_until(lambda: sleepers() == ["8001", "8002", "8003"], "all to start")
        lab.fleet("employee", "pause", employee)
        wait_until(lambda: not sleepers(), "all to end", 30)
        wait_until(lambda: not root("pgrep -u employee; true"), "the last process to end", 30)
    finally:
        lab.fleet("employee", "resume", employee)
        session.communicate()
    assert session.returncode != 0
    wait_until(lambda: sleepers() == ["8001"], "the service to start again")
    shell("employee service remove napper")
