import hashlib
import os
import pty
import signal
import subprocess

from lab.handle import wait_until
from lab.layout import FLEET


def test_exec_passes_arguments_streams_and_status(lab, employee):
    script = 'id -un; pwd; printf "%s|" "$@"; cat; echo trouble >&2; exit 7'
    odd = ["a b", "$(id)", "'", ""]
    done = lab.fleet(
        "exec", employee, "--", "sh", "-c", script, "sh", *odd, stdin="in", check=False
    )
    assert done.stdout == "employee\n/home/employee\na b|$(id)|'||in"
    assert (done.stderr, done.returncode) == ("trouble\n", 7)
    assert lab.json("journal", "computer.exec")[0]["details"] == {"ran": "sh"}


def test_exec_carries_large_binary_streams_both_ways(lab, employee):
    data = os.urandom(20_000_000)
    command = [FLEET, "exec", employee, "--", "cat"]
    done = subprocess.run(command, input=data, env=lab.environment, capture_output=True, check=True)
    assert hashlib.sha256(done.stdout).digest() == hashlib.sha256(data).digest()


def test_an_interrupted_exec_ends_its_command(lab, employee):
    with lab.start("exec", employee, "--", "sh", "-c", "echo started; exec sleep 8765") as running:
        assert running.stdout.readline() == "started\n"
        running.send_signal(signal.SIGINT)
    left = "grep -als '876[5]' /proc/[0-9]*/cmdline || true"
    wait_until(lambda: not lab.root("computer", employee, left).stdout, "the command to end")


def test_ssh_gives_a_terminal(lab, employee):
    ours, theirs = pty.openpty()
    command = [FLEET, "ssh", employee]
    with subprocess.Popen(
        command, env=lab.environment, stdin=theirs, stdout=subprocess.PIPE
    ) as shell:
        shell.stdout.read(1)
        os.write(ours, b"tty; exit 3\n")
        assert b"/dev/pts/" in shell.stdout.read()
    assert shell.returncode == 3
