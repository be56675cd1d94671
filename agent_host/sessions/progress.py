"""Working on now: what is shown of a session while it runs, and how often."""

from dataclasses import dataclass, field

from core.link.work import MAX_PLAN_STEPS, MAX_REASONING_CHARS, PlanStep, WorkingOn

INTERVAL_S = 15
MAX_STEP_CHARS = 300


@dataclass
class Progress:
    session_id: str
    chat: bool
    reached_by_chat: bool = False
    _plan: list[PlanStep] = field(default_factory=list)
    _reasoning: str = ""
    _sent: WorkingOn | None = None

    def plan(self, steps: list[PlanStep]) -> None:
        self._plan = [
            PlanStep(text=step.text[:MAX_STEP_CHARS], status=step.status[:20])
            for step in steps[:MAX_PLAN_STEPS]
        ]

    def think(self, text: str) -> None:
        self._reasoning = (self._reasoning + text)[-MAX_REASONING_CHARS:]

    def news(self, *, last: bool = False) -> WorkingOn | None:
        """What may be shown, if there is anything that has not been."""
        reasoning = "" if self.reached_by_chat else self._reasoning
        now = WorkingOn(session_id=self.session_id, plan=self._plan, reasoning=reasoning)
        if self.chat or not (self._plan or reasoning) or (now == self._sent and not last):
            return None
        self._sent = now
        return now
