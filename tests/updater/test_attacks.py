"""The attacks that The Update Framework lists, each served by a controller that lies."""

import asyncio
import os
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web

from core.link.updates import SignedText
from tests.updater.lying_controller import machine_and_controller, signed_text
from tests.updater.rig import KEY, wait_for
from updater import authoring
from updater.manifest import Product
from updater.minisign import SecretKey, generate_key

NOW = datetime.now(UTC)


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    with machine_and_controller(tmp_path_factory.mktemp("machine")) as pair:
        yield pair


@pytest.fixture
def refused(machine):
    """Order a release, and return why the machine refused it."""
    root, controller = machine

    def order(folder, version="2.0", **lies):
        controller.order(folder, version, **lies)
        refusal = controller.hear_steps("failed")
        assert controller.version == "1.0"
        assert os.listdir(root / "releases") == ["1.0"]
        return refusal.note

    return order


def archive_of(folder):
    return next(folder.glob("*.zst")).read_bytes()


def stream(chunk, pause_s):
    async def serve(request):
        response = web.StreamResponse()
        await response.prepare(request)
        for _ in range(10_000):
            await response.write(chunk)
            await asyncio.sleep(pause_s)
        return response

    return serve


def test_arbitrary_installation(refused, release):
    assert "is not trusted" in refused(release(key=generate_key()))
    assert "altered" in refused(release(key=SecretKey(KEY.key_id, b"2" * 32)))
    folder = release()
    genuine = signed_text(folder / "manifest.json")
    assert "unsigned" in refused(folder, manifest=SignedText(text=genuine.text, signature=""))
    edited = SignedText(
        text=genuine.text.replace('"note": ""', '"note": "x"'), signature=genuine.signature
    )
    assert "altered after it was signed" in refused(folder, manifest=edited)
    assert "hash is not the signed one" in refused(folder, archive=archive_of(folder)[::-1])
    assert "cut short" in refused(folder, archive=archive_of(folder)[:-1])


def test_endless_data(refused, release):
    folder = release()
    assert "longer than the signed" in refused(folder, archive=stream(bytes(65536), 0))
    endless = SignedText(text=" " * 1_000_000, signature="x")
    assert "over the limit" in refused(folder, manifest=endless)


def test_slow_retrieval(refused, release):
    assert "took longer than 2 s, 2 times" in refused(release(), archive=stream(b"x", 0.2))


def test_extraneous_dependencies(refused, release):
    folder = release()
    with_more = archive_of(folder) + archive_of(release(flaw="an extra package"))
    assert "longer than the signed" in refused(folder, archive=with_more)


def test_indefinite_freeze(refused, release):
    assert "expired on" in refused(release(now=NOW - timedelta(days=181)))


def test_a_slow_clock_is_named(refused, release):
    assert "clock skew" in refused(release(now=NOW + timedelta(hours=12)))


def test_malicious_mirror(refused, release):
    async def redirect(_):
        raise web.HTTPFound("/healthz")

    assert "answered the download with 302, 2 times" in refused(release(), archive=redirect)


def test_mix_and_match(refused, release):
    one, other = release(), release("2.1", flaw="different")
    assert "computer-2.0.tar.zst" in refused(one, archive=archive_of(other))
    mixed = SignedText(
        text=signed_text(one / "manifest.json").text,
        signature=signed_text(other / "manifest.json").signature,
    )
    assert "altered" in refused(one, manifest=mixed)


def test_rollback(machine, refused, release):
    assert "older than the installed 1.0" in refused(release("0.9"), "0.9")
    assert "older than the installed 1.0" in refused(release("1.0-rc.1"), "1.0-rc.1")
    _, controller = machine
    controller.say(undo="1.0")
    assert "no earlier version is kept" in controller.hear_steps("failed").note


def test_wrong_software(refused, release):
    assert "another product" in refused(release(product=Product.GATEWAY))
    assert "for the platform linux-s390x" in refused(release(platform="linux-s390x"))
    assert "3.0 was ordered" in refused(release(), "3.0")
    assert "../../x was ordered" in refused(release(), "../../x")


def key_change(folder, signer, trusted, disowned=(), minutes=0):
    public = [key.public for key in trusted]
    when = NOW + timedelta(minutes=minutes)
    authoring.write_key_change(folder, signer, public, list(disowned), when)
    return signed_text(folder / "keys.json")


def test_the_controller_cannot_bring_its_own_key(refused, release, tmp_path):
    thief = generate_key()
    change = key_change(tmp_path / "change", thief, [thief, KEY])
    assert "is not trusted" in refused(release(key=thief), key_changes=[change])


def test_key_compromise_and_fast_forward(release, tmp_path):
    spare, successor = generate_key(), generate_key()
    added = key_change(tmp_path / "added", KEY, [KEY, spare])
    revoked = key_change(tmp_path / "revoked", spare, [spare, successor], ["999.0"], minutes=1)
    comeback = key_change(tmp_path / "comeback", KEY, [KEY], minutes=2)
    with machine_and_controller(tmp_path / "machine") as (_, controller):
        controller.order(release("999.0"), "999.0", key_changes=[added])
        controller.hear_steps("waiting", "on_trial")
        mended = release("2.0", key=spare)
        controller.order(mended, "2.0")
        assert "older than the installed 999.0" in controller.hear_steps("failed").note

        controller.order(mended, "2.0", key_changes=[added, revoked])
        controller.hear_steps("waiting", "on_trial")
        assert controller.version == "2.0"

        # A new process, which has only the disk to remember the revocation by.
        controller.order(release("3.0"), "3.0", key_changes=[added, comeback])
        assert "has been revoked" in controller.hear_steps("failed").note
        controller.say(undo="2.0")
        assert "999.0 has been disowned" in controller.hear_steps("failed").note
        controller.order(release("3.0", key=successor), "3.0")
        controller.hear_steps("waiting", "on_trial")
        wait_for(lambda: controller.version == "3.0")
