"""A read transaction sees one instant, so a question asked twice in it has one answer."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar, cast

from sqlalchemy.orm import Session

_ANSWERS = "answers"

QuestionT = TypeVar("QuestionT", bound=Callable[..., Any])


def keep_answers(db: Session) -> None:
    db.info[_ANSWERS] = {}


def once_per_read(question: QuestionT) -> QuestionT:
    """For a function of a transaction and plain values. Callers must not change its answer."""

    @wraps(question)
    def ask(db: Session, *arguments: Hashable) -> object:
        answers, key = db.info.get(_ANSWERS, {}), (question, arguments)
        if key not in answers:
            answers[key] = question(db, *arguments)
        return answers[key]

    return cast(QuestionT, ask)
