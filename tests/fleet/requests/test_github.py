import pytest
from sqlalchemy import event
from sqlalchemy.exc import OperationalError

from fleet.github import tokens
from fleet.github.api import PAGE_SIZE, GitHubError
from fleet.github.tables import InstallationToken, Repository
from fleet.requests.merges.record import read_record
from lab.services.github.state import Review


def stored(shop, name):
    with shop.controller.read() as db:
        return db.query(Repository).filter_by(name=name).one()


def test_polling_a_quiet_pull_request_spends_none_of_the_rate_limit(shop, project):
    project.control("commits", branch="ai/work", files={"a": "b"})
    repository = stored(shop, project.name)
    with tokens.writing(shop.controller, repository, "pull_requests") as writer:
        writer.send("POST", "pulls", {"head": "ai/work", "base": "main", "title": "A"})
    (pull,) = project.upstream.pulls
    head = project.upstream.ends(pull)[1]
    pull.reviews += [(number, head, Review()) for number in range(PAGE_SIZE)]
    reader = tokens.reader(shop.controller, repository)
    first = read_record(reader, 1)
    counted = shop.github.counted_calls
    assert read_record(reader, 1) == first
    assert shop.github.counted_calls == counted

    pull.reviews.append((PAGE_SIZE, head, Review(state="CHANGES_REQUESTED")))
    assert read_record(reader, 1).changes_requested == {PAGE_SIZE}


def test_a_spent_rate_limit_stops_calls_but_not_a_revocation(shop):
    shop.control.put("/repos/busy/shop", json={})
    shop.api.post("/employees/ada/repositories", repository="busy/shop")
    with tokens.writing(shop.controller, stored(shop, "busy/shop"), "contents") as writer:
        for spent in (True, False):  # the second call is not even sent
            shop.github.faults.rate_limit_spent = spent
            with pytest.raises(GitHubError, match="rate limit is spent"):
                writer.get()
    assert shop.write_tokens() == []


def test_a_write_token_that_cannot_be_recorded_is_revoked_at_once(shop, project):
    def disk_is_full(*_):
        assert shop.write_tokens()
        raise OperationalError("INSERT", {}, OSError("disk full"))

    repository = stored(shop, project.name)
    event.listen(InstallationToken, "before_insert", disk_is_full, once=True)
    with pytest.raises(OperationalError), tokens.writing(shop.controller, repository, "contents"):
        pass
    assert shop.write_tokens() == []
