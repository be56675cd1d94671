"""Reads GitHub's record of a pull request."""

from collections.abc import Callable
from typing import TypeVar

from fleet.github.api import Api, GitHubError, Json
from fleet.requests.merges.conditions import Check, Record, Review

METHODS = ("merge", "squash", "rebase")

T = TypeVar("T")


def read_record(reader: Api, number: int) -> Record:
    pull = reader.get(f"pulls/{number}")
    base, is_open = pull["base"]["ref"], pull["state"] == "open"
    tip = reader.tip(pull["head"]["ref"]) if is_open else None
    # Each part by itself: one that is closed to us must not hide a failed check in another.
    commit = tip or pull["head"]["sha"]
    checks = [_unless_refused(read, reader, commit) for read in (_check_runs, _statuses)]
    rulesets = _unless_refused(_rulesets, reader, base)  # refused on GitHub's free plan
    rules = [*(rulesets or ()), *(_unless_refused(_protection, reader, base) or ())]
    parameters = [rule.get("parameters", {}) for rule in rules]
    required = [each for given in parameters for each in given.get("required_status_checks", ())]
    linear = any(rule["type"] == "required_linear_history" for rule in rules)
    return Record(
        open=is_open,
        merged=pull["merged"],
        url=pull["html_url"],
        base=base,
        tip=tip,
        head=pull["head"]["sha"],
        mergeable_state=pull["mergeable_state"],
        checks=tuple(check for part in checks for check in part or ()),
        all_checks_read=None not in checks,
        required=tuple((each["context"], each.get("integration_id")) for each in required),
        reviews=tuple(
            Review(each["id"], author_of(each), each["state"], each["body"])
            for each in reader.every(f"pulls/{number}/reviews")
            if each["state"] != "PENDING"
        ),
        methods=tuple(
            method
            for method in METHODS[linear:]
            if all(method in given.get("allowed_merge_methods", METHODS) for given in parameters)
        ),
    )


def author_of(remark: Json) -> str:
    return str(remark["user"]["login"]) if remark["user"] else "a deleted account"


def read_checks(reader: Api, commit: str) -> list[Check]:
    return _check_runs(reader, commit) + _statuses(reader, commit)


def _unless_refused(read: Callable[[Api, str], T], reader: Api, name: str) -> T | None:
    try:
        return read(reader, name)
    except GitHubError as error:
        if error.passing:
            raise
        return None


def _check_runs(reader: Api, commit: str) -> list[Check]:
    return [
        Check(
            run["name"],
            run["conclusion"],
            (run["app"] or {}).get("id"),
            run["output"]["summary"] or "",
        )
        for run in reader.every(f"commits/{commit}/check-runs", "check_runs")
    ]


def _statuses(reader: Api, commit: str) -> list[Check]:
    """The combined state is of no use: it is `pending` when there are no statuses."""
    return [
        Check(
            each["context"],
            None if each["state"] == "pending" else each["state"],
            None,
            each["description"] or "",
        )
        for each in reader.every(f"commits/{commit}/status", "statuses")
    ]


def _rulesets(reader: Api, branch: str) -> list[Json]:
    return reader.every(f"rules/branches/{branch}")


def _protection(reader: Api, branch: str) -> list[Json]:
    """Classic branch protection, in the form of a ruleset."""
    classic = reader.get(f"branches/{branch}")["protection"].get("required_status_checks", {})
    required = [
        {
            "context": each["context"],
            "integration_id": each["app_id"] if each["app_id"] != -1 else None,
        }
        for each in classic.get("checks", ())
        if classic.get("enforcement_level") != "off"
    ]
    return [{"type": "required_status_checks", "parameters": {"required_status_checks": required}}]
