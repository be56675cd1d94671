"""The `employee` command: every tool, with a command line made from its schema.

`service_add` is `employee service add`. Required properties go by position, the rest as options.
"""

import argparse
import json
import os
import sys
from http.client import HTTPConnection, HTTPException
from typing import Any

from agent_host import address
from core.errors import Refusal

Json = dict[str, Any]
READERS: dict[str, Any] = {"string": str, "integer": int, "number": float}


def ask(method: str, **parameters: Any) -> Any:
    connection = HTTPConnection(address.HOST, address.PORT)
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}
    try:
        connection.request("POST", "/mcp", json.dumps(request))
        response = connection.getresponse()
        body = response.read().decode()
    except (OSError, HTTPException) as error:
        raise Refusal(f"the daemon does not answer ({error}); try again shortly") from error
    if response.headers.get_content_type() != "application/json":
        raise Refusal(body.strip())
    answer = json.loads(body)
    if "error" in answer:
        raise Refusal(answer["error"]["message"])
    return answer["result"]


def words_of(name: str) -> list[str]:
    return name.lower().replace("-", "_").split("_")


def find(tools: list[Json], words: list[str]) -> tuple[Json, list[str]] | None:
    """The tool with the longest name that the words begin with, and the words after it."""
    for length in range(len(words), 0, -1):
        for tool in tools:
            if words_of(tool["name"]) == words_of("_".join(words[:length])):
                return tool, words[length:]
    return None


def plain(schema: Any) -> Json:
    """An optional value's schema, without the option of null."""
    if not isinstance(schema, dict):
        return {}
    choices = [choice for choice in schema.get("anyOf", []) if choice != {"type": "null"}]
    return schema | choices[0] if len(choices) == 1 else schema


def parser_for(tool: Json) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=" ".join(["employee", *words_of(tool["name"])]),
        description=tool["description"],
        argument_default=argparse.SUPPRESS,
        conflict_handler="resolve",
    )
    required = tool["inputSchema"].get("required", [])
    for name, given in tool["inputSchema"].get("properties", {}).items():
        schema = plain(given)
        kind = str(schema.get("type"))
        settings: Json = {"help": schema.get("description", "").replace("%", "%%")}
        if kind == "boolean" and name not in required:
            settings["action"] = argparse.BooleanOptionalAction
        elif kind == "array":
            settings["type"] = READERS.get(str(plain(schema.get("items")).get("type")), json.loads)
            settings |= {"nargs": "+"} if name in required else {"action": "append"}
        else:
            is_path = schema.get("format") == "path"  # The daemon has another working folder.
            settings["type"] = os.path.abspath if is_path else READERS.get(kind, json.loads)
        if name in required:
            parser.add_argument(name, **settings)
        else:
            parser.add_argument(f"--{name.replace('_', '-')}", dest=name, **settings)
    return parser


def listing(tools: list[Json]) -> str:
    rows = sorted((" ".join(words_of(tool["name"])), tool["description"]) for tool in tools)
    return "\n".join(
        f"  employee {name:<22} {text.split('. ')[0].rstrip('.')}" for name, text in rows
    )


def main(words: list[str]) -> int:
    try:
        tools = ask("tools/list")["tools"]
        if (found := find(tools, words)) is None:
            return explain(tools, words)
        tool, rest = found
        arguments = vars(parser_for(tool).parse_args(rest))
        result = ask("tools/call", name=tool["name"], arguments=arguments)
        text = "\n".join(part["text"] for part in result["content"])
        if result["isError"]:
            raise Refusal(text)
    except Refusal as refusal:
        print(f"employee: {refusal}", file=sys.stderr)
        return 1
    if text:
        print(text)
    return 0


def explain(tools: list[Json], words: list[str]) -> int:
    named = [word for word in words if word not in ("-h", "--help", "help")]
    related = [tool for tool in tools if named and words_of(tool["name"])[0] == named[0]]
    if not named or (related and len(named) < len(words)):
        print(f"Your tools; each takes --help:\n{listing(related or tools)}")
        return 0
    if related:
        print(f"employee: {named[0]} needs one of:\n{listing(related)}", file=sys.stderr)
        return 2
    raise Refusal(
        f"there is no tool {named[0]!r} here: it may be switched off, or offered only in a work "
        "session. `employee --help` lists what there is."
    )
