# mypy: disable-error-code="import-not-found"
"""All that we use of Hermes Agent. It runs in Hermes's environment, and imports nothing of ours.

tests/agent_host/test_hermes.py holds a new release of Hermes to what this file expects.
"""

import json
import os
import signal
import sys
import threading
from importlib import import_module
from pathlib import Path
from typing import Any

TOOLSETS = {
    "terminal": "terminal",
    "files": "file",
    "skills": "skills",
    "helpers": "delegation",
    "desktop": "vision",
}
# Hermes itself refuses mkfs, dd to a disk, removing system folders, and shutdown.
SLIPS = ["*wipefs *", "*blkdiscard *", "*shred */dev/*", "*sgdisk *--zap*"]
REVIEW_AFTER_STEPS = 8
MAX_TEXT_CHARS = 20_000


def configuration(opening: dict[str, Any]) -> dict[str, Any]:
    endpoint = {"provider": "custom", "base_url": opening["models_url"], "api_key": "unused"}
    window = {"context_length": opening["context_tokens"]}
    cheap = endpoint | window | {"model": opening["cheap_model"]}
    no_extras = {"resources": False, "prompts": False}
    servers = {
        server["name"]: (
            {"url": server["url"]}
            if server["url"]
            else {"command": server["command"][0], "args": server["command"][1:]}
        )
        | {"env": server["env"], "tools": no_extras | {"include": server["tools"]}}
        for server in opening["tool_servers"]
    }
    servers["employee"] = {"url": opening["tools_url"], "tools": no_extras, "timeout": 900}
    return {
        # The default of 65,536 is refused by a provider when the key cannot afford that many.
        "model": endpoint
        | window
        | {"default": opening["model"], "max_tokens": 16_384, "supports_vision": True},
        "agent": {"environment_probe": False, "verify_on_stop": False},
        "approvals": {"deny": SLIPS},
        "memory": {
            "memory_char_limit": opening["memory_chars"],
            "user_profile_enabled": False,
            "user_char_limit": 0,
            "provider": "",
            "nudge_interval": 0,
        },
        "skills": {"creation_nudge_interval": 0, "external_dirs": [opening["given_skills"]]},
        "curator": {"enabled": False},
        "model_catalog": {"enabled": False},
        "lsp": {"install_strategy": "manual"},
        "security": {"tirith_enabled": False, "allow_lazy_installs": False},
        "auxiliary": {
            "title_generation": {"enabled": False},
            "background_review": cheap,
            "compression": cheap,
            "vision": cheap,
        },
        "delegation": {
            "model": opening["cheap_model"],
            "max_concurrent_children": max(opening["helpers"], 1),
        },
        "tools": {"tool_search": {"enabled": "off"}},
        "mcp_discovery_timeout": 15,
        "mcp_servers": servers,
    }


def open_record(folder: Path) -> tuple[Any, str, list[Any]]:
    from hermes_state import SessionDB

    record = SessionDB(folder / "state.db")
    latest = record.resolve_resume_session_id("work")
    # A resumed session would reuse its first system prompt, with the memory of that day.
    record.update_system_prompt(latest, "")
    return record, latest, record.get_messages_as_conversation(latest, repair_alternation=True)


class Runner:
    def __init__(self, opening: dict[str, Any]) -> None:
        # Hermes prints to stdout and its children inherit stdin, so both move out of the way.
        self._events, self._messages = open(os.dup(1), "wb"), open(os.dup(0), "rb")  # noqa: SIM115
        os.dup2(2, 1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        self._opening = opening
        self._lock = threading.RLock()
        self._steered: dict[str, str] = {}
        self._over = False

    def emit(self, **event: Any) -> None:
        with self._lock:
            self._events.write(json.dumps(event, ensure_ascii=False).encode(errors="replace"))
            self._events.write(b"\n")
            self._events.flush()

    def run(self) -> None:
        agent, history = self._make_agent()
        signal.signal(signal.SIGTERM, lambda *_: self._stop(agent))
        threading.Thread(target=self._steer, args=(agent,), daemon=True).start()
        self.emit(type="ready")
        result = agent.run_conversation(
            self._opening["prompt"], self._opening["context"], conversation_history=history
        )
        with self._lock:
            self._over = True
            unread = f"{result.get('pending_steer')}{agent._drain_pending_steer()}"
        out_of_steps = str(result.get("turn_exit_reason")).startswith("max_iterations_reached")
        completed = bool(result.get("completed")) and not result.get("interrupted")
        text = str(result.get("final_response") or result.get("error") or "")[:MAX_TEXT_CHARS]
        self.emit(
            type="result",
            state="out_of_steps" if out_of_steps else "completed" if completed else "failed",
            text=text,
            taken=[name for name, steered in self._steered.items() if steered not in unread],
        )
        if completed and result["api_calls"] >= REVIEW_AFTER_STEPS:
            skills = "skill_manage" in agent.valid_tool_names
            agent._spawn_background_review(result["messages"], True, skills)
            for thread in threading.enumerate():
                if thread.name == "bg-review":
                    thread.join()

    def _make_agent(self) -> tuple[Any, list[Any]]:
        from gateway.session_context import declare_stateless_channel
        from run_agent import AIAgent
        from tools.mcp_tool import discover_mcp_tools

        opening = self._opening
        discover_mcp_tools()
        declare_stateless_channel()  # Helpers then return their results inline.
        folder = Path(opening["record"])
        if any(folder.iterdir()):
            self.emit(type="acted")  # It could write the record, so a crash may now be its doing.
        try:
            record, latest, history = open_record(folder)
        except Exception:  # The employee can spoil the record, and must still be able to work.
            folder.rename(folder.with_suffix(".spoilt"))
            record, latest, history = open_record(folder)
        toolsets = [name for group, name in TOOLSETS.items() if group not in opening["disabled"]]
        servers = [f"mcp-{server['name']}" for server in opening["tool_servers"]]
        agent = AIAgent(
            base_url=opening["models_url"],
            api_key="unused",
            provider="custom",
            model=opening["model"],
            max_iterations=opening["steps"],
            tool_delay=0,
            enabled_toolsets=["memory", "todo", "mcp-employee", *toolsets, *servers],
            quiet_mode=True,
            session_id=latest,
            session_db=record,
            tool_start_callback=self._tool_started,
            tool_complete_callback=self._tool_completed,
            reasoning_callback=lambda text: self.emit(type="reasoning", text=text[-4000:]),
            # Without a listener for the text, each piece of reasoning is given twice.
            stream_delta_callback=lambda _: None,
        )
        return agent, history

    def _steer(self, agent: Any) -> None:
        for line in self._messages:
            message = json.loads(line)
            with self._lock:
                if not self._over and agent.steer(message["text"]):
                    self._steered[message["id"]] = message["text"].strip()
        self._stop(agent)

    def _stop(self, agent: Any) -> None:
        if self._over:
            os._exit(0)
        agent.interrupt()

    def _tool_started(self, _: str, name: str, arguments: Any) -> None:
        self.emit(type="acted", tool=name)

    def _tool_completed(self, _: str, name: str, arguments: Any, result: str) -> None:
        if name == "todo" and result.startswith('{"todos"'):
            todos = json.JSONDecoder().raw_decode(result)[0]["todos"]
            steps = [{"text": todo["content"], "status": todo["status"]} for todo in todos]
            self.emit(type="plan", steps=steps)


def main(opening_file: Path) -> None:
    opening = json.loads(opening_file.read_bytes())
    home = opening_file.parent
    (home / "config.yaml").write_text(json.dumps(configuration(opening), ensure_ascii=False))
    (home / "SOUL.md").write_text(opening["identity"])
    (home / ".no-bundled-skills").touch()
    os.environ["HERMES_HOME"] = str(home)
    Runner(opening).run()
    # Its threads would hold the exit up; the unit ends whatever it started.
    os._exit(0)


if __name__ == "__main__":
    if sys.argv[1] == "--check":
        for module in ("gateway.session_context", "hermes_state", "run_agent", "tools.mcp_tool"):
            import_module(module)
        os._exit(0)
    main(Path(sys.argv[1]))
