import json
import subprocess
import sys

from tests.secrets_made_up import MadeUp


def scan(*arguments, given=""):
    command = [sys.executable, "-m", "cli", "scan", *map(str, arguments)]
    return subprocess.run(command, input=given, capture_output=True, text=True)


def test_a_hit_is_told_by_kind_and_place_and_exits_1(tmp_path):
    secret = MadeUp().github()
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep/notes.txt").write_text(f"\ufeffFine\r\ntoken {secret}\r\n")
    (tmp_path / "clean.py").write_text("print(1)\n")
    (tmp_path / "loop").symlink_to(tmp_path)
    done = scan(tmp_path)
    assert (done.returncode, done.stdout) == (1, f"{tmp_path}/deep/notes.txt:2: GitHub token\n")
    assert secret not in done.stderr
    assert scan(tmp_path / "clean.py").returncode == 0
    (hit,) = json.loads(scan("-", "-o", "json", given=secret).stdout)
    assert (hit["kind"], hit["place"], hit["line"]) == ("GitHub token", "standard input", 1)


def test_a_missing_path_is_not_a_pass(tmp_path):
    done = scan(tmp_path / "missing")
    assert done.returncode == 1
    assert "cannot read" in done.stderr
