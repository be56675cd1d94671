from tests.fleet.harness import inventory, wait_until
from tests.fleet.moves.workshop import Worker, install_daemon
from tests.fleet.pair import controller_pair
from tests.fleet.work.office import openrouter


def test_a_move_outlives_a_killed_and_then_a_frozen_leader(tmp_path):
    with (
        openrouter() as (_, settings, secrets),
        controller_pair(tmp_path, settings, secrets) as api,
    ):
        cloud = api.sim.cloud
        api.sim.backend.programs.append(install_daemon)
        api.add_customer()
        ada = Worker(api)
        assert not api.pair.listens(1)

        cloud.faults.inject("slow-action", operation="create_image", seconds=3)
        api.sim.allow_booting(False)
        move = ada.start("move")
        ada.ask()
        wait_until(lambda: ada.in_cloud("images"))
        api.pair.depose("kill")
        wait_until(lambda: len(ada.in_cloud("servers")) == 3)
        api.pair.depose("freeze")
        api.sim.allow_booting(True)
        api.finish(move)

        ada.assert_tidy_and_working()
        assert ada.computer is not ada.first_computer
        assert ada.folder() == ada.first_folder
        made = [call.operation for call in cloud.calls if call.status == 201]
        assert (made.count("create_server"), made.count("create_image")) == (4, 1)
        assert inventory(api.sim) == {"network": 1, "address": 1, "gateway": 1, "computer": 1}
