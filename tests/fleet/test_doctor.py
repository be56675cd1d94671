"""`fleet doctor`, against every provider's stand-in."""

import json
import re
from datetime import timedelta

import pytest
import trustme
from typer.testing import CliRunner

from cli import main
from fleet.doctor.hetzner import judge_types
from fleet.doctor.own import public_certificate, viewer
from fleet.doctor.providers import openrouter
from fleet.screen.viewer import ScreenSettings
from fleet.settings import PublicName
from fleet.usage.settings import ModelSettings
from tests.fleet.services.conftest import office

__all__ = ["office"]


def troubles(office):
    findings = office.api.get("/doctor")
    return {each["name"]: each for each in findings if each["state"] == "failed"}


def test_a_sound_set_up_passes(office):
    states = {each["name"]: each["state"] for each in office.api.get("/doctor")}
    assert "failed" not in states.values()
    for name in ("Hetzner main", "Hetzner main image", "OpenRouter", "GitHub", "Anthropic"):
        assert states[name] == "ok"
    assert states["Cloudflare"] == states["settings"] == "ok"
    assert states["release keys"] == states["address"] == states["backups"] == "warning"


@pytest.mark.parametrize(
    ("secret", "name"),
    [
        ("HCLOUD_TOKEN", "Hetzner main"),
        ("OPENROUTER_MANAGEMENT_KEY", "OpenRouter"),
        ("GITHUB_APP_KEY", "GitHub"),
        ("ANTHROPIC_API_KEY", "Anthropic"),
        ("CLOUDFLARE_API_TOKEN", "Cloudflare"),
    ],
)
def test_a_wrong_secret_is_named_and_never_shown(office, secret, name):
    controller = office.api.controller
    right = controller.vault.require(secret)
    with controller.write() as db:
        controller.vault.put(db, secret, "wrong-" * 10)
    try:
        found = troubles(office)
    finally:
        with controller.write() as db:
            controller.vault.put(db, secret, right)
    assert list(found) == [name]
    assert f"fleet secret set {secret}" in found[name]["mend"]
    assert "fleet secret set" not in found[name]["detail"]
    assert "wrong-" not in json.dumps(found)


def test_a_missing_viewer_is_found(office, monkeypatch, tmp_path):
    monkeypatch.setattr(office.api.controller.settings.table(ScreenSettings), "novnc", tmp_path)
    (finding,) = viewer(office.api.controller)
    assert (finding.state, "apt install novnc" in finding.mend) == ("off", True)


def test_no_credit_and_no_route_are_found(office, monkeypatch):
    monkeypatch.setattr(office.account, "credits", 0)
    models = office.api.controller.settings.table(ModelSettings)
    monkeypatch.setattr(models, "providers", ["google-vertex/us-east5"])
    found = troubles(office)
    assert "credit" in found["OpenRouter"]["detail"]
    assert "one of amazon-bedrock/us to" in found["anthropic/claude-sonnet-4.5"]["mend"]


def test_the_default_route_stays_in_the_us_and_a_wider_one_is_pointed_out(office, monkeypatch):
    def state():
        return {each.name: each.state for each in openrouter(office.api.controller)}[model]

    model = "anthropic/claude-haiku-4.5"
    models = office.api.controller.settings.table(ModelSettings)
    assert all(re.fullmatch(r"[a-z-]+/us(-.+)?", slug) for slug in models.providers)
    assert state() == "ok"
    monkeypatch.setattr(models, "providers", ["amazon-bedrock/us", "google-vertex"])
    assert state() == "warning"


@pytest.mark.parametrize(("days", "state"), [(60, "ok"), (3, "warning"), (-1, "failed")])
def test_the_public_certificates_end_is_foretold(office, monkeypatch, tmp_path, days, state):
    end = office.clock.now() + timedelta(days=days)
    issued = trustme.CA().issue_cert("fleet.example.com", not_after=end)
    issued.private_key_and_cert_chain_pem.write_to_path(file := tmp_path / "public.pem")
    public = PublicName(url="fleet.example.com", certificate=file)
    monkeypatch.setattr(office.api.controller.settings, "public", public)
    assert [each.state for each in public_certificate(office.api.controller)] == [state]


def test_a_folder_is_checked_without_the_controller(office):
    (office.api.folder / "master.key").chmod(0o644)
    try:
        done = CliRunner().invoke(main.app, ["doctor", "--dir", str(office.api.folder)])
    finally:
        (office.api.folder / "master.key").chmod(0o600)
    assert done.exit_code == 1
    assert done.stdout.startswith("failed   master.key: other users may read it\n")
    assert "chmod 600" in done.stdout


def test_server_types_are_judged_by_the_image_and_the_locations():
    def offer(disk=40, architecture="x86", place="fsn1", available=True):
        stock = {"name": place, "available": available, "deprecation": None}
        return {"disk": disk, "architecture": architecture, "locations": [stock]}

    offers = {
        "good": offer(),
        "small": offer(disk=20),
        "arm": offer(architecture="arm"),
        "far": offer(place="ash"),
        "gone": offer(available=False),
    }

    def judge(*types):
        return judge_types("x", types, offers, ["fsn1"], {"architecture": "x86", "disk_size": 40})

    assert judge("good") is None
    assert judge("gone", "good").state == "warning"
    for name in ("small", "arm", "far", "gone", "unknown"):
        assert (judge(name).state, judge(name).mend) == ("failed", "choose from good")
