"""Who may decide what. A person may decide anything; every row of `RULES` stops someone else."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum

APPROVAL_LASTS = timedelta(days=7)
UNDO_WITHIN = timedelta(days=7)
HOLD_LASTS = timedelta(days=7)
LEAD_INVOLVED_WITHIN = timedelta(days=7)
LEAD_SILENCE = timedelta(days=1)
LEAD_DECISIONS_A_DAY = 50
SITE_REQUESTS_A_DAY = 10
MAX_CHANGE_BYTES = 60_000
TOOL_GROUP = "requests"


class Kind(StrEnum):
    PUSH = "push"
    MERGE = "merge"
    SITE = "site"
    CAP = "cap"
    ACT = "act"


class Decider(StrEnum):
    PERSON = "person"
    LEAD = "lead"
    PERMISSION = "permission"
    TRUST = "trust"


@dataclass(frozen=True)
class Case:
    """What is known of one request and of whoever would decide it."""

    kind: Kind
    people_only: bool = False
    held: bool = False  # the repository or site, after an undo
    refused_before: bool = False
    # Pushes and merges. `concerns` come from the change itself: see concerns.py.
    public: bool = False
    client: bool = False
    person_always: bool = False
    concerns: tuple[str, ...] = ()
    # Sites.
    wildcard: bool = False
    vetted: bool = False
    denied: bool = False
    own_task: bool = False
    # The would-be decider.
    lead_is_asker: bool = False
    lead_involved: bool = False
    lead_decisions_today: int = 0
    permitted: bool = False
    trusted: bool = False


@dataclass(frozen=True)
class Rule:
    stops: frozenset[Decider]
    when: Callable[[Case], object]
    because: str


OTHERS = frozenset(Decider) - {Decider.PERSON}
LEAD = frozenset({Decider.LEAD})
PERMISSION = frozenset({Decider.PERMISSION})
TRUST = frozenset({Decider.TRUST})
PUSH, MERGE, SITE, CAP, ACT = Kind

# fmt: off
RULES = (
    Rule(OTHERS, lambda c: c.people_only,      "an operator has switched off all but people"),
    Rule(OTHERS, lambda c: c.kind is CAP,      "it raises a spending cap"),
    Rule(OTHERS, lambda c: c.kind is ACT,      "it is an act of the workspace"),
    Rule(OTHERS, lambda c: c.wildcard,         "it is a wildcard site"),
    Rule(OTHERS, lambda c: c.public,           "the repository is public"),
    Rule(OTHERS, lambda c: c.client,           "the repository is a client's"),
    Rule(OTHERS, lambda c: c.person_always,    "a person always decides in this repository"),
    Rule(OTHERS, lambda c: c.concerns,         "{concerns}"),
    Rule(OTHERS, lambda c: c.refused_before,   "a person rejected it before, or was deciding it"),
    Rule(OTHERS, lambda c: c.held,             "a decision there was undone in the last 7 days"),

    Rule(LEAD, lambda c: c.lead_is_asker,      "a lead never decides its own request"),
    Rule(LEAD, lambda c: c.lead_involved,      "the lead itself asked or pushed there"),
    Rule(LEAD, lambda c: c.lead_decisions_today >= LEAD_DECISIONS_A_DAY,
                                               "the lead has made 50 decisions today"),
    Rule(LEAD, lambda c: c.kind is SITE and not c.vetted and c.denied,
                                               "the site is on the deny list"),
    Rule(LEAD, lambda c: c.kind is SITE and not c.vetted and not c.own_task,
                                               "the site is not vetted, nor for the asker's task"),

    Rule(PERMISSION, lambda c: c.kind not in (PUSH, MERGE) or not c.permitted,
                                               "no standing permission covers it"),

    Rule(TRUST, lambda c: not c.trusted,       "the employee is not trusted"),
    Rule(TRUST, lambda c: not (c.kind is PUSH or (c.kind is SITE and c.vetted)),
                                               "trust approves only pushes and vetted sites"),
)
# fmt: on


def objections(decider: Decider, case: Case) -> list[str]:
    """Why `decider` may not decide; empty if it may."""
    return _reasons([rule for rule in RULES if decider in rule.stops], case)


def kept_for_person(case: Case) -> list[str]:
    return _reasons([rule for rule in RULES if rule.stops == OTHERS], case)


def _reasons(rules: list[Rule], case: Case) -> list[str]:
    concerns = "; ".join(case.concerns)
    return [rule.because.format(concerns=concerns) for rule in rules if rule.when(case)]
