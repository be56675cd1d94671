"""What the computer can judge of a local tool server."""

import re

from core.errors import Refusal
from core.link.work import MAX_TOOLS_PER_SERVER, ToolServer

LOOPBACK_URL = re.compile(r"http://(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?(/[!-~]*)?", re.I)
SETTING_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
TOOL_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")


def server_from(name: str, target: list[str], settings: list[str]) -> ToolServer:
    env = {key: value for key, _, value in (setting.partition("=") for setting in settings)}
    if len(target) == 1 and re.match(r"\w+://", target[0]):
        return ToolServer(name=name, url=target[0], env=env)
    return ToolServer(name=name, command=target, env=env)


def check_settings(server: ToolServer) -> None:
    if server.name in ("employee", "browser"):
        raise Refusal(f"the name {server.name} is taken; choose another")
    if server.url and not LOOPBACK_URL.fullmatch(server.url):
        raise Refusal("a tool server must be on this computer: give a command or http://127.0.0.1")
    if not all(map(SETTING_NAME.fullmatch, server.env)):
        raise Refusal("give each setting as NAME=VALUE")


def choose_tools(listed: list[str], named: list[str]) -> list[str]:
    if unknown := [name for name in named if name not in listed]:
        raise Refusal(f"the server has no tool named exactly {unknown[0][:64]!r}")
    chosen = list(dict.fromkeys(named or listed))
    if not chosen:
        raise Refusal("the server lists no tools")
    if len(chosen) > MAX_TOOLS_PER_SERVER:
        raise Refusal(f"it has {len(chosen)} tools; name at most {MAX_TOOLS_PER_SERVER} of them")
    if not all(map(TOOL_NAME.fullmatch, chosen)):
        raise Refusal("a tool's name may hold only letters, digits, '_', '.' and '-', 64 at most")
    return chosen
