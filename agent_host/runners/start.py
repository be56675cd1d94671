"""A session's first process: lays out the agent's folder, then becomes the runner."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from agent_host.runners import command
from agent_host.runners.desk import Desk
from core.clock import Clock

GUARDS = Path(__file__).with_name("guards")


def start(opening: dict[str, Any]) -> None:
    desk = Desk(Path.home(), Clock())
    desk.lay_out(opening)
    with suppress(OSError):
        (Path.home() / "workspace").mkdir()
    os.environ |= {
        "PATH": f"{GUARDS}:{os.environ['PATH']}",
        "OPENAI_BASE_URL": opening["models_url"],
        "OPENAI_MODEL": opening["model"],
        # Client libraries insist on one. The daemon ignores it.
        "OPENAI_API_KEY": "unused",
        "EMPLOYEE_MCP_URL": opening["tools_url"],
        "EMPLOYEE_MEMORY": str(desk.memory),
        "EMPLOYEE_SKILLS": str(desk.skills),
        "EMPLOYEE_GIVEN_SKILLS": opening["given_skills"],
    }
    if opening["command"]:
        command.run(opening["command"], f"{opening['context']}\n\n{opening['prompt']}\n")
        return
    opening["record"] = str(desk.open_record(opening["id"], opening["continues"]))
    handed_over = desk.folder / "opening.json"
    handed_over.write_text(json.dumps(opening))
    os.execv(opening["agent"][0], [*opening["agent"], str(handed_over)])


if __name__ == "__main__":
    # The daemon sends nothing more until the runner is ready, so no later line is buffered here.
    first_line = json.loads(sys.stdin.buffer.readline())
    try:
        start(first_line)
    except (OSError, RecursionError, ValueError) as error:
        command.emit(type="result", state="failed", text=f"~/.agent could not be set up: {error}")
