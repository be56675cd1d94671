"""Whether an approved merge may happen now, judged on GitHub's record."""

from dataclasses import dataclass
from enum import Enum, auto

PASSING = frozenset({"success", "neutral", "skipped"})
_RULES_MET = frozenset({"clean", "unstable", "has_hooks"})


@dataclass(frozen=True)
class Check:
    name: str
    conclusion: str | None  # None while it runs
    app_id: int | None = None  # a commit status names none; GitHub's own rules then check it
    summary: str = ""

    @property
    def failed(self) -> bool:
        return self.conclusion is not None and self.conclusion not in PASSING

    def answers(self, name: str, app_id: int | None) -> bool:
        return self.name == name and (app_id is None or self.app_id in (None, app_id))


@dataclass(frozen=True)
class Review:
    id: int
    author: str
    state: str
    body: str


@dataclass(frozen=True)
class Record:
    open: bool
    merged: bool
    base: str
    tip: str | None  # of its branch; the pull request's own `head` can trail a push
    head: str
    mergeable_state: str
    checks: tuple[Check, ...]
    required: tuple[tuple[str, int | None], ...]  # name, and the App that must report it
    reviews: tuple[Review, ...]  # oldest first
    methods: tuple[str, ...] = ()  # that the branch rules allow
    all_checks_read: bool = True
    url: str = ""

    @property
    def changes_requested(self) -> set[int]:
        verdicts = ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")
        latest = {review.author: review for review in self.reviews if review.state in verdicts}
        return {review.id for review in latest.values() if review.state == "CHANGES_REQUESTED"}


@dataclass(frozen=True)
class Asked:
    commit: str
    base: str
    known_objections: frozenset[int] = frozenset()  # reviews that the decider was told of


class Step(Enum):
    MERGE = auto()
    WAIT = auto()
    END = auto()
    ASK_PERSON = auto()
    MERGED = auto()


def check_concerns(record: Record) -> list[str]:
    """What about the checks and reviews keeps a merge for a person."""
    if not record.all_checks_read:
        return ["its checks cannot be read"]
    hollow = any(
        check.conclusion in PASSING - {"success"}
        for check in record.checks
        if check.name in dict(record.required)
    )
    concerns = {
        "the branch has no required check": not record.required,
        "a required check was skipped": hollow,
        "a reviewer has asked for changes": record.changes_requested,
    }
    return [concern for concern, holds in concerns.items() if holds]


def next_step(asked: Asked, record: Record, *, by_person: bool) -> tuple[Step, str]:
    if record.merged and record.head == asked.commit:
        return Step.MERGED, "merged"
    checks = record.checks
    endings = {
        "the pull request is closed": not record.open,
        "the branch has a new commit": record.tip != asked.commit,
        "the pull request has a new base": record.base != asked.base,
        "a check failed": any(check.failed for check in checks),
        "a reviewer asked for changes": record.changes_requested - asked.known_objections,
        "it conflicts with its base": record.mergeable_state == "dirty",
    }
    unreported = not all(
        any(check.answers(name, app_id) for check in checks) for name, app_id in record.required
    )
    rules_met = record.mergeable_state in _RULES_MET
    waits = {
        "waiting for checks": any(check.conclusion is None for check in checks),
        "waiting for a required check": unreported and not (by_person and rules_met),
        "waiting for GitHub to see the commit": record.head != asked.commit,
        "waiting for the branch rules": not rules_met,
    }
    concerns = dict.fromkeys(check_concerns(record), not by_person)
    for step, reasons in ((Step.END, endings), (Step.ASK_PERSON, concerns), (Step.WAIT, waits)):
        if reason := next((reason for reason, holds in reasons.items() if holds), None):
            return step, reason
    return Step.MERGE, ""
