"""The commands that need no controller."""

import subprocess
from unittest.mock import Mock

import pytest
from typer.testing import CliRunner

from cli.release import app
from core.errors import Refusal
from updater.minisign import needs_password


@pytest.fixture(autouse=True)
def workshop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("updater.minisign._SCRYPT_OPERATIONS", 2**15)


def release(command, typed=""):
    result = CliRunner().invoke(app, command, input=typed, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_from_a_new_key_to_a_release_that_the_stock_tool_accepts(tmp_path, monkeypatch):
    release("keygen keys", typed="secret\r\n")
    assert needs_password((tmp_path / "keys/release.key").read_text())
    with monkeypatch.context() as newer_python:
        newer_python.setattr(
            "updater.manifest.sys", Mock(implementation=Mock(cache_tag="cpython-399"))
        )
        release("build out --version v1.2.0 --product gateway")
    assert '-cpython-311"' in (tmp_path / "out/manifest.json").read_text()
    with pytest.raises(Refusal, match="unsigned"):
        release("verify out --pub keys/release.pub")
    release("sign out --key keys/release.key", typed="secret")
    assert "Verified release 1.2.0 (gateway" in release("verify out --pub keys/release.pub")
    subprocess.run(["minisign", "-VHp", "keys/release.pub", "-m", "out/manifest.json"], check=True)

    with (tmp_path / "out/gateway-1.2.0.tar.zst").open("r+b") as archive:
        archive.write(b"other")
    with pytest.raises(Refusal, match="was altered"):
        release("verify out --pub keys/release.pub")
    with pytest.raises(Refusal, match="not an empty folder"):
        release("build out --version 1.3.0")


def test_a_key_has_a_password_unless_that_is_declined(tmp_path):
    with pytest.raises(Refusal, match="no password was given"):
        release("keygen keys")
    release("keygen keys --no-password")
    assert "revoke every other key" in release(
        "rotate change --key keys/release.key --trust keys/release.pub"
    )
