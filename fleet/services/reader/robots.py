"""Whether a site's robots rules let the reader have a page."""

import re

from protego import Protego
from yarl import URL

from fleet.services.settings import ROBOT_NAME

_AGENT_LINE = re.compile(r"\s*+user\W*+agent[\s:]*+([^\s#/]*+)", re.IGNORECASE)


def allows(rules: str, url: URL) -> bool:
    lines = map(_with_one_name_for_others, rules.splitlines())
    return Protego.parse("\n".join(lines)).can_fetch(str(url), ROBOT_NAME)


def _with_one_name_for_others(line: str) -> str:
    """Protego copies each rule for every robot of its group, which a hostile file can exploit."""
    if (agent := _AGENT_LINE.match(line)) is None:
        return line
    ours = agent[1].lower() in ("*", ROBOT_NAME.lower())
    return f"User-agent: {agent[1] if ours else 'other'}"
