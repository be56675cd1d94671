from concurrent.futures import ThreadPoolExecutor

from tests.fleet.harness import wait_until
from tests.fleet.pair import controller_pair
from tests.fleet.requests.workshop import workshop


def test_a_leader_frozen_mid_push_leaves_no_write_token_and_one_pull_request(tmp_path):
    with workshop(tmp_path, controller_pair) as shop, ThreadPoolExecutor(1) as pool:
        project = shop.hire("ada").project()
        commit = project.commit()
        request = project.approved()
        shop.github.faults.hold_pushes = True
        pushing = pool.submit(project.attempt, "push", "origin", "HEAD:ai/work")
        try:
            wait_until(lambda: shop.github.held_pushes)
            assert shop.write_tokens()
            shop.api.pair.depose("freeze")
            wait_until(lambda: not shop.write_tokens())
        finally:
            shop.github.faults.hold_pushes = False
        assert pushing.result().returncode != 0
        wait_until(lambda: project.attempt("push", "origin", "HEAD:ai/work").returncode == 0)
        shop.reaches(request, "done")
        (pull,) = project.upstream.pulls
        assert project.upstream.ends(pull)[1] == commit
        assert shop.write_tokens() == []
