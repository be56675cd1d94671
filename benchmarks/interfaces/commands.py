"""Every command, in an order in which each succeeds.

Names in braces are filled in. `< NAME` gives a command that value as its input, and `> NAME` keeps
its JSON for later lines.
"""

import json
import re
import shlex
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cli.main import COMMANDS, load_command
from lab.layout import FLEET

TIMEOUT_S = 900


def _lines(text: str) -> list[str]:
    return [each.strip() for line in text.split("\n") if line for each in line.split("|")]


READING = _lines("""
--help | status | metrics | journal | journal no-such-text | journal --verify
customer list | customer show c0 | employee list | employee show ada | employee handovers
gateway list | gateway show c0 | site list ada | site traffic ada
site check ada turmeric.example.com
session list | session list ada | session show ada | session logs ada | session chat ada
usage | usage ada --by day | usage --by day | usage --by session | usage --by customer
routine list ada | routine show ada Count | watcher list ada | watcher runs ada stock
memory show ada | memory history ada | memory brief acme
skill list ada | skill show ada cooking | skill history ada cooking | tool list ada
tool servers ada | recording list ada | monitor list | monitor show {monitor} | preview list
request list | request list --pending | request show {request_id} | permission list
permission level ada | repo list | release list | release keys | image list | snapshot list
event list | event types | webhook list | webhook show acme | operation list
operation show {operation_id} | operation wait {operation_id} | token list | secret list
context list | scan notes.md
""")
WRITING = _lines("""
customer add initech --standby | employee hire ivy --customer initech | gateway failover initech
apply company.toml --dry-run | apply company.toml | employee set e0-0 --cap 500
message e0-1 Hello | session wake e0-2 Hello | session start e0-3 | session stop e0-3 --force
site allow e0-0 example.org | site remove e0-0 example.org
employee pause e0-0 | employee resume e0-0 | employee suspend e0-0 | employee resume e0-0
routine add e0-0 Count --brief Count. --days mon --time 09:00 | routine on e0-0 Count
routine set e0-0 Count --time 10:00 | routine off e0-0 Count | routine remove e0-0 Count --yes
watcher add e0-0 stock true | watcher test e0-0 stock | watcher set e0-0 stock --command false
watcher pause e0-0 stock | watcher resume e0-0 stock | watcher remove e0-0 stock --yes
memory set e0-0 notes.md > memory | memory restore e0-0 {memory[version]}
skill give e0-0 notes notes.md | skill remove e0-0 notes --yes
tool off e0-0 terminal | tool on e0-0 terminal | tool ban ada oven | tool remove ada oven --yes
tool connect c0 {workspace} < workspace_token | tool disconnect c0 --yes
monitor add e0-0 {workspace} > watch | monitor remove {watch[id]}
preview delete {preview} --yes | recording save ada {session} session.mp4 | screen e0-0 --link
repo link bob {repository} | permission grant {repository} bob > grant
permission revoke {grant[id]} | repo unlink bob {repository} | repo open bob --yes | repo close bob
request undo {decided} | request refer {waiting} bob | request reject {waiting}
request approve {request_id} | permission trust c0 on | permission hold e0-0 on
permission people-only off | webhook set c0 {url} | webhook rotate c0 | webhook retry c0
webhook remove c0 --yes | token create viewer > viewer | token confirm {viewer[id]}
token revoke {viewer[id]} --yes | secret set HCLOUD_TOKEN < cloud_token | freeze | unfreeze
release keygen next --no-password | release build out --version 9.0 --valid-days 3650
release sign out --key keys/release.key | release verify out --pub keys/release.pub
release publish out | rollout start 9.0 | rollout status | rollout pause | rollout resume
rollout undo --yes | release rotate change --key keys/release.key --trust next/release.pub
release publish change
snapshot create e0-4 > snapshot | snapshot restore {snapshot[id]} --yes
snapshot delete {snapshot[id]} --yes | move e0-5 | move e0-5 --history | move e0-5 --back
employee restart e0-6 | memory set e0-7 notes.md | employee quarantine e0-7 --yes
memory review e0-7 --accept | employee offboard e0-8 --yes | employee handover e0-8
employee restore e0-8 | image delete spare --yes | image promote next | image status
image pause | image resume | customer set c0 --time-zone Europe/Berlin | gateway replace c0 --yes
customer lock c0 | customer unlock c0 | customer delete c1 --yes
backup fleet.backup | restore fleet.backup --key {folder}/backup.key --dir restored
token recover --dir restored | secret rotate-master-key --dir restored
init --url https://localhost --dir fresh --context fresh
context add other --url https://localhost < cloud_token | context use fresh | context remove other
""")
# These need real machines, and benchmarks.machines times them.
IN_THE_LAB = _lines("""
lab status | doctor | exec ada -- true | ssh ada | session run ada -- true
lab dns example.org 203.0.113.200 | lab run true | lab shell computer ada -- true
lab logs computer ada | lab repo acme/shop | lab workspace connect acme
lab workspace show acme | lab fault slow-action create_image | snapshot create ada --detach > slow
operation cancel {slow[id]} | lab fault list | lab fault clear | image build disk --variant slim
image upload disk | lab kill computer ada
""")
# The first two never end, and benchmarks.machines times the others by themselves.
NOT_LISTED = ("serve", "event follow", "demo", "lab up", "lab down")


@dataclass
class Terminal:
    folder: Path
    environment: Mapping[str, str]
    names: dict[str, Any]

    def run(self, line: str) -> None:
        parts = re.fullmatch(r"(.*?)(?: < (\w+))?(?: > (\w+))?", line)
        assert parts
        words, given, kept = parts.groups()
        done = subprocess.run(
            [FLEET, *shlex.split(words.format(**self.names)), *(["-o", "json"] if kept else [])],
            cwd=self.folder,
            env=self.environment,
            input=self.names[given] if given else "",
            capture_output=True,
            text=True,
            timeout=TIMEOUT_S,
        )
        if done.returncode:
            raise SystemExit(f"fleet {line}: {(done.stderr or done.stdout)[-500:]}")
        if kept:
            self.names[kept] = json.loads(done.stdout)


def forgotten() -> Iterator[str]:
    """The commands that no list above holds."""
    lines = [f"{line} " for line in (*READING, *WRITING, *IN_THE_LAB, *NOT_LISTED)]
    for noun in COMMANDS:
        for verb in getattr(load_command(noun), "commands", [""]):
            name = f"{noun} {verb}".strip()
            if not any(line.startswith(f"{name} ") for line in lines):
                yield name
