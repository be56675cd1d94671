"""The commands that need only the controller. Names in braces are filled in."""

import shlex
import subprocess
from collections.abc import Mapping

from lab.layout import FLEET

READING = """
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
operation show {operation_id} | token list | secret list
"""
WRITING = """
customer add initech | employee hire ivy --customer initech | employee set e0-0 --cap 500
message e0-1 Hello | session wake e0-2 Hello | session start e0-3 | session stop e0-3 --force
site allow e0-0 example.org | site remove e0-0 example.org
employee pause e0-0 | employee resume e0-0 | employee suspend e0-0 | employee resume e0-0
routine add e0-0 Count --brief Count. --days mon --time 09:00 | routine on e0-0 Count
routine remove e0-0 Count --yes | watcher add e0-0 stock true | watcher test e0-0 stock
watcher remove e0-0 stock --yes | tool off e0-0 terminal | tool on e0-0 terminal
repo link bob {repository} | repo unlink bob {repository} | permission trust c0 on
permission hold e0-0 on | token create viewer --scope read-only | freeze | unfreeze
snapshot create e0-0 | customer set c0 --time-zone Europe/Berlin | gateway replace c0 --yes
customer lock c0 | customer unlock c0 | employee offboard e0-0 --yes
customer delete c1 --yes
"""
READING, WRITING = (
    [each.strip() for line in text.split("\n") if line for each in line.split("|")]
    for text in (READING, WRITING)
)


def run(line: str, environment: Mapping[str, str]) -> str:
    done = subprocess.run([FLEET, *shlex.split(line)], env=environment, capture_output=True)
    return f"(exit {done.returncode}: {done.stderr[-200:]!r})" if done.returncode else ""
