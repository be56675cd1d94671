import asyncio
from collections import Counter
from datetime import UTC, datetime

from core.link.updates import Software, UpdateProgress
from tests.fleet.harness import wait_until
from tests.fleet.pair import controller_pair
from tests.updater.rig import KEY
from updater import authoring
from updater.manifest import Product


def test_a_rollout_outlives_its_controller_and_orders_each_machine_once(tmp_path):
    orders, may_finish = Counter(), asyncio.Event()

    def update_when_ordered(machine, link):
        async def install(version):
            await may_finish.wait()
            link.version = version
            # As on a real machine, only the new version's link tells of the new version.
            machine.cut_off.set()
            while machine.cut_off.is_set():
                await asyncio.sleep(0.01)
            await link.report(UpdateProgress(version=version, step="committed", note=""))

        async def receive(software):
            if software.install and software.install.version != link.version:
                orders[machine.spec.name] += 1
                machine.installing = asyncio.create_task(install(software.install.version))

        link.on_section(Software, receive)

    (payload := tmp_path / "payload").mkdir()
    payloads, release = dict.fromkeys(Product, payload), tmp_path / "release"
    authoring.build(release, payloads, version="2.0", platform="any", now=datetime.now(UTC))
    authoring.sign(release, KEY)
    with controller_pair(tmp_path, settings={"release_keys": [str(KEY.public)]}) as api:
        api.sim.backend.programs.append(update_when_ordered)
        api.add_customer()
        api.hire("ada")
        api.hire("bob")
        signed = vars(authoring.read_signed(release / "manifest.json"))
        for product in api.post("/releases", **signed)["missing"]:
            content = (release / f"{product}-2.0.tar.zst").read_bytes()
            api.request("PUT", f"/releases/2.0/archives/{product}", content=content)
        api.post("/rollouts", version="2.0")
        wait_until(lambda: orders)

        api.pair.depose("kill")
        wait_until(lambda: api.get("/status")["machines_connected"] == 3)
        assert len(orders) == 1
        api.sim.loopback.loop.call_soon_threadsafe(may_finish.set)
        wait_until(lambda: api.get("/rollouts/latest")["state"] == "done")
        assert list(orders.values()) == [1, 1, 1], orders
