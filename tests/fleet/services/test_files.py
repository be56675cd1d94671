"""Images and previews, from the daemon's tools to the providers."""

import asyncio
import shutil
from asyncio.subprocess import PIPE
from base64 import b64decode
from datetime import timedelta
from gzip import compress
from urllib.parse import urlsplit

import pytest
from PIL import Image

from agent_host.providers import wiring as daemon
from fleet.chores import run_once, running_chores
from fleet.services import wiring as services
from fleet.services.previews import life, pages
from fleet.services.settings import settings_of
from fleet.services.tables import Preview
from tests.fleet.harness import wait_until
from tests.secrets_made_up import MadeUp


@pytest.fixture(autouse=True)
def as_this_user(monkeypatch):
    """The lab's test covers the change of user."""

    async def spawn(*command, **streams):
        return await asyncio.create_subprocess_exec(*command, stderr=PIPE, **streams)

    monkeypatch.setattr(daemon, "spawn_as_employee", spawn)


@pytest.fixture(scope="module")
def ada(at_work):
    return at_work()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "site/css").mkdir(parents=True)
    (tmp_path / "site/index.html").write_text(f"<!doctype html><title>{tmp_path.name}</title>")
    (tmp_path / "site/css/стил.css").write_text("body { margin: 0 }")
    return tmp_path / "site"


def publish(desk, folder):
    result = desk.tool("preview", directory=str(folder))
    assert not result.is_error, result.text
    return result.text.split()[0]


def deployment_at(office, url):
    live = office.cloudflare.deployments.values()
    return next((each for each in live if each.host == urlsplit(url).hostname), None)


def test_an_image_is_marked_charged_and_kept_nowhere(office, ada, tmp_path, traces):
    path = tmp_path / "new folder/quokka.jpg"
    result = ada.tool("image", prompt="a numbat", shape="Portrait", output=str(path))
    assert result.text == str(path)
    with Image.open(path) as picture:
        assert picture.size == (768, 1024)
        assert b"digitalsourcetype/trainedAlgorithmicMedia" in picture.info["xmp"]
    assert (office.fal.stored_prompts, office.fal.public_urls) == ([], [])
    assert "numbat" not in traces()
    assert office.api.get(f"/sessions/{ada.session.id}")["cost_usd"] == 0.003


def test_images_need_a_session_the_group_and_a_clean_prompt(office, at_work, tmp_path):
    bob, made, output = at_work(), office.fal.pictures_made, str(tmp_path / "a.jpg")
    assert "filter" in bob.tool("image", prompt=MadeUp().aws(), output=output).text
    office.api.request("PUT", f"{bob.path}/tool-groups/images", json={"on": False})
    assert "switched off" in bob.tool("image", prompt="a cat", output=output).text
    office.api.request("PUT", f"{bob.path}/tool-groups/images", json={"on": True})
    bob.end(bob.session)
    assert "running work session" in bob.tool("image", prompt="a cat", output=output).text
    assert office.fal.pictures_made == made


def test_a_preview_is_tagged_and_never_the_production_site(office, ada, folder, monkeypatch):
    (folder / ".git").mkdir()
    (folder / ".git/config").write_text("left out")
    office.cloudflare.stale_upload_tokens = 1
    monkeypatch.setattr(pages, "BATCH_FILES", 1)
    url = publish(ada, folder)
    deployment = deployment_at(office, url)
    assert deployment.environment == "preview"
    assert set(deployment.manifest) == {"/index.html", "/css/стил.css"}
    page = b64decode(office.cloudflare.assets[deployment.manifest["/index.html"]].value)
    assert page.startswith(
        b'<!doctype html><meta name="generator" content="Made by an AI employee">'
    )
    assert ada.events("preview.deployed")[-1]["url"] == url


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda site: (site / "css/app.js").write_text(f"k = '{MadeUp().github()}'"), "app.js"),
        (lambda site: (site / ".env").touch(), ".env"),
        (lambda site: (site / "_worker.js").touch(), "server-side"),
        (lambda site: shutil.copytree(site / "css", site / "Functions"), "server-side"),
        (lambda site: (site / "css/form.PHP").touch(), "server-side"),
        (lambda site: shutil.make_archive(site / "all", "zip", site / "css"), "cannot read"),
        (lambda site: (site / "a.js.gz").write_bytes(compress(MadeUp().github().encode())), "a.js"),
        (lambda site: (site / "link").symlink_to(site / "index.html"), "a link"),
        (lambda site: (site / "film.MOV").write_text("not a film"), "cannot be marked"),
        (lambda site: (site / "index.html").unlink(), "no index.html"),
        (shutil.rmtree, "No such file"),
    ],
)
def test_one_bad_file_refuses_the_whole_preview(office, ada, folder, spoil, why):
    before = len(office.cloudflare.assets), len(office.cloudflare.deployments)
    spoil(folder)
    result = ada.tool("preview", directory=str(folder))
    assert result.is_error
    assert why in result.text
    assert MadeUp().github() not in result.text
    assert (len(office.cloudflare.assets), len(office.cloudflare.deployments)) == before


def test_a_person_deletes_only_their_own_customers_preview(office, ada, folder):
    url = publish(ada, folder)
    [listed] = [
        each for each in office.api.get("/previews", employee=ada.name) if each["url"] == url
    ]
    office.api.add_customer("bolt")
    with office.api.client_for("person", "bolt") as stranger:
        assert stranger.get("/previews").json() == []
        assert stranger.delete(f"/previews/{listed['id']}").status_code == 404
    office.api.request("DELETE", f"/previews/{listed['id']}")
    assert deployment_at(office, url) is None


def test_a_deployment_whose_reply_was_lost_is_found_and_removed(office, ada, folder, monkeypatch):
    monkeypatch.setattr(pages, "DEPLOYMENTS_A_PAGE", 1)
    before = set(office.cloudflare.deployments)
    office.cloudflare.loses_next_reply = True
    assert ada.tool("preview", directory=str(folder)).is_error
    assert set(office.cloudflare.deployments) > before
    office.clock.advance(life.LONGEST_DEPLOYMENT)
    life.remove_due(office.api.controller)
    assert set(office.cloudflare.deployments) == before


def test_a_preview_that_is_already_gone_is_forgotten(office, ada, folder):
    url = publish(ada, folder)
    del office.cloudflare.deployments[deployment_at(office, url).id]
    office.api.request("DELETE", f"/previews/{ada.events('preview.deployed')[-1]['id']}")
    assert url not in office.api.http.get("/previews").text


def test_a_preview_goes_from_its_own_project_even_while_frozen(office, ada, folder, monkeypatch):
    url = publish(ada, folder)
    monkeypatch.setattr(settings_of(office.api.controller), "pages_project", "another")
    office.api.post("/freeze")
    with office.api.controller.write() as db:
        life.withdraw(db, Preview.url == url)
    for chore in services.subject.chores:
        run_once(office.api.controller, chore)
    office.api.post("/unfreeze")
    assert deployment_at(office, url) is None


def test_previews_go_at_offboarding_and_with_their_customer(office, at_work, folder):
    office.api.add_customer("cole")
    leaving, staying = at_work(), at_work(customer="cole")
    gone, kept = publish(leaving, folder), publish(staying, folder)
    leaving.end(leaving.session)
    with running_chores(office.api.controller, services.subject.chores):
        office.api.finish(office.api.post(f"{leaving.path}/offboard"))
        wait_until(lambda: deployment_at(office, gone) is None)
    assert deployment_at(office, kept)
    office.api.finish(office.api.request("DELETE", "/customers/cole"))
    assert deployment_at(office, kept) is None


def test_a_preview_goes_after_30_days_even_if_cloudflare_fails_at_first(office, ada, folder):
    url = publish(ada, folder)
    office.clock.advance(timedelta(days=30, seconds=-1))
    life.remove_due(office.api.controller)
    assert deployment_at(office, url)

    office.clock.advance(timedelta(seconds=1))
    office.cloudflare.is_down = True
    life.remove_due(office.api.controller)
    assert "should be gone" in office.api.http.get("/status").text
    office.cloudflare.is_down = False
    life.remove_due(office.api.controller)
    assert (deployment_at(office, url), office.api.get("/previews")) == (None, [])
