import json
from pathlib import Path

from agent_host.git.server import GitServer
from agent_host.host import Host, Part
from core.durable import write_durably
from core.link.git import author_name
from core.link.machine import Assignment

GITHUB_URL = "https://github.com"
AUTHOR_FILE = Path("/etc/gitconfig.author")


def author_settings(assignment: Assignment) -> str:
    name = json.dumps(author_name(assignment.name), ensure_ascii=False)
    # An address under .invalid can never be claimed for an account on GitHub.
    email = json.dumps(f"{assignment.name}@{assignment.customer}.invalid", ensure_ascii=False)
    return f"[user]\n\tname = {name}\n\temail = {email}\n"


async def start(host: Host) -> None:
    async def name_the_author(assignment: Assignment) -> None:
        write_durably(AUTHOR_FILE, author_settings(assignment), mode=0o644)

    host.on_assignment(name_the_author)
    GitServer(host, GITHUB_URL).add_routes()


part = Part(start)
